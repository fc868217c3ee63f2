package pki

import (
	"crypto/x509"
	"net"
	"slices"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
)

// Profile is the subject, the alternative names and the usages of a certificate.
type Profile struct {
	Name   string
	Groups []string
	// Hosts are DNS names and IP addresses.
	Hosts  []string
	Usages []x509.ExtKeyUsage
}

// Client returns the profile of a client certificate for that user and those groups.
func Client(name string, groups ...string) Profile {
	return Profile{Name: name, Groups: groups, Usages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
}

// ProfileOf returns the profile of an existing certificate.
func ProfileOf(cert *x509.Certificate) Profile {
	hosts := slices.Clone(cert.DNSNames)
	for _, address := range cert.IPAddresses {
		hosts = append(hosts, address.String())
	}
	return Profile{Name: cert.Subject.CommonName, Groups: cert.Subject.Organization, Hosts: hosts, Usages: cert.ExtKeyUsage}
}

// altNames splits Hosts into DNS names and IP addresses. Both are normalized and sorted, so that equal sets compare equal.
func (p Profile) altNames() (names []string, addresses []net.IP) {
	var hosts []string
	for _, host := range p.Hosts {
		if address := net.ParseIP(host); address != nil {
			host = address.String()
		}
		hosts = append(hosts, strings.ToLower(host))
	}
	slices.Sort(hosts)
	for _, host := range slices.Compact(hosts) {
		if address := net.ParseIP(host); address != nil {
			addresses = append(addresses, address)
		} else {
			names = append(names, host)
		}
	}
	return names, addresses
}

// The file names of a cluster's authorities, without .crt and .key.
const (
	ClusterCA    = "ca"
	frontProxyCA = "front-proxy-ca"
	EtcdCA       = "etcd/ca"
)

// The file names of the API server's two certificates from the cluster's CA, and the common name in the second.
const (
	APIServer            = "apiserver"
	KubeletAPIClient     = "apiserver-kubelet-client"
	KubeletAPIClientName = "kube-" + KubeletAPIClient
)

// Tree is a CA and the certificates that it signs. File and the keys of Leaves are kubeadm's file names, without .crt and .key.
type Tree struct {
	File, Name string
	Leaves     map[string]Profile
}

// Trees lists the CAs and certificates of a control-plane node.
func Trees(c config.Cluster) []Tree {
	local := append([]string{c.Node.Name, "localhost", "127.0.0.1", "::1"}, c.Node.Addresses...)
	api := slices.Concat(local, c.APIServiceAddresses(), c.ExtraSANs, []string{
		"kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc." + c.Network.DNSDomain,
	})
	if host, _, err := net.SplitHostPort(c.Endpoint); err == nil {
		api = append(api, host)
	}
	if c.VirtualIP != "" {
		api = append(api, c.VirtualIP)
	}
	trees := []Tree{
		{ClusterCA, "kubernetes", map[string]Profile{
			APIServer:        {Name: "kube-apiserver", Hosts: api, Usages: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}},
			KubeletAPIClient: Client(KubeletAPIClientName),
		}},
		{frontProxyCA, "front-proxy-ca", map[string]Profile{"front-proxy-client": Client("front-proxy-client")}},
	}
	if c.Etcd.External != nil {
		return trees
	}
	// An etcd member is also a client of itself and of its peers.
	member := Profile{Name: c.Node.Name, Hosts: local, Usages: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}}
	return append(trees, Tree{EtcdCA, "etcd-ca", map[string]Profile{
		"etcd/server":             member,
		"etcd/peer":               member,
		"etcd/healthcheck-client": Client("kube-etcd-healthcheck-client"),
		"apiserver-etcd-client":   Client("kube-apiserver-etcd-client"),
	}})
}
