package controller

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/feature/admission"
)

// servingPolicy decides which names and addresses a kubelet's serving certificate may hold.
type servingPolicy struct {
	nodes       []*corev1.Node
	serviceHost string
	apiHosts    []string
}

// check says why a kubelet's serving certificate may not be issued, or nil if it may.
func (p servingPolicy) check(spec certificatesv1.CertificateSigningRequestSpec) error {
	name, isNode := strings.CutPrefix(spec.Username, names.NodeUserPrefix)
	usages := sets.New(spec.Usages...).Delete(certificatesv1.UsageKeyEncipherment)
	request, err := admission.ParseRequest(spec.Request)
	switch {
	case spec.SignerName != certificatesv1.KubeletServingSignerName:
		return errors.New("it is for another signer")
	case !isNode || !slices.Contains(spec.Groups, names.NodesGroup):
		return errors.New("the requester is not a node")
	case !usages.Equal(sets.New(certificatesv1.UsageDigitalSignature, certificatesv1.UsageServerAuth)):
		return errors.New("its usages are not those of a serving certificate")
	case err != nil:
		return err
	case request.Subject.CommonName != spec.Username || !slices.Equal(request.Subject.Organization, []string{names.NodesGroup}):
		return errors.New("its subject is not the requester")
	case len(request.EmailAddresses)+len(request.URIs) > 0:
		return errors.New("it asks for an e-mail address or a URI")
	case len(request.DNSNames)+len(request.IPAddresses) == 0:
		return errors.New("it asks for no name or address")
	}
	hosts := slices.Clone(request.DNSNames)
	for _, ip := range request.IPAddresses {
		hosts = append(hosts, ip.String())
	}
	for _, host := range hosts {
		if err := p.checkHost(canonicalHost(host), name); err != nil {
			return fmt.Errorf("%q %w", host, err)
		}
	}
	return nil
}

// checkHost returns an error unless a name or address belongs to the requesting node and to no other. A node writes
// its own status, so the host is also compared with those of the API and of all other nodes.
func (p servingPolicy) checkHost(host, requester string) error {
	if host == canonicalHost(p.serviceHost) || host == "kubernetes" || strings.HasPrefix(host+".", "kubernetes.default.") {
		return errors.New("belongs to the API")
	}
	if strings.Contains(host, "*") {
		return errors.New("is a wildcard")
	}
	own := false
	ofAPI := slices.ContainsFunc(p.apiHosts, func(api string) bool { return nameCovers(canonicalHost(api), host) })
	for _, node := range p.nodes {
		claimed := canonicalHost(node.Name) == host ||
			slices.ContainsFunc(node.Status.Addresses, func(a corev1.NodeAddress) bool { return canonicalHost(a.Address) == host })
		if claimed && node.Name != requester {
			return fmt.Errorf("belongs to node %s", node.Name)
		}
		if claimed && ofAPI && !names.IsControlPlane(node.Labels) {
			return errors.New("belongs to the API")
		}
		own = own || claimed
	}
	if !own {
		return fmt.Errorf("is not among the addresses of node %s", requester)
	}
	return nil
}

// nameCovers reports whether a certificate for name, which may be a wildcard, is valid for host.
func nameCovers(name, host string) bool {
	_, parent, _ := strings.Cut(host, ".")
	return name == host || name == "*."+parent
}

// canonicalHost returns one spelling for all names and addresses that a TLS client treats as the same host.
func canonicalHost(host string) string {
	if address, err := netip.ParseAddr(host); err == nil {
		return address.Unmap().String()
	}
	return strings.ToLower(strings.TrimSuffix(host, "."))
}
