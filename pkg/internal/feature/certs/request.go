package certs

import (
	"cmp"
	"context"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/feature/admission"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	requestTimeout = 5 * time.Second
	// askAgain paces the requests, each of which stays in the API for an hour.
	askAgain = 5 * time.Second
)

// request has the cluster sign the kubelet's certificates that are outdated, or not of ca if that is given.
func (f files) request(ctx context.Context, client kubernetes.Interface, settings nodestate.Settings, since time.Time, ca *x509.Certificate) error {
	leaves := f.kubeletLeaves(settings.Name, settings.Addresses)
	for _, l := range leaves {
		h, err := f.inspect(l)
		if err != nil {
			return err
		}
		if l.path == nodestate.KubeletClientCert && f.outdated(h, time.Time{}) {
			return fmt.Errorf("%s has expired or is damaged, so this node cannot ask for another\n"+
				"run 'bootlet token create --node %s' on a control-plane node, and its command here", l.path, settings.Name)
		}
		if !f.outdated(h, since) && (ca == nil || h.signedBy(ca)) {
			continue
		}
		var pair pki.Pair
		err = wait.Until(ctx, "a new "+l.path, askAgain, nil, func(ctx context.Context) (err error) {
			if pair, err = obtain(ctx, client, settings.Name, l.path == nodestate.KubeletServerCert); err != nil {
				return err
			}
			cert, err := pair.Certificate()
			if err == nil && (ca != nil && cert.CheckSignatureFrom(ca) != nil || !f.trusts(cert)) {
				err = errors.New("the controller manager signs with another CA")
			}
			return err
		})
		if err != nil {
			return err
		}
		if err := f.edit(ctx, func() error { return f.saveForKubelet(l.path, pair) }); err != nil {
			return err
		}
	}
	return nil
}

// obtain asks for a certificate for a new key, and waits until it is signed.
func obtain(ctx context.Context, client kubernetes.Interface, nodeName string, serving bool) (pki.Pair, error) {
	key, err := pki.NewKey()
	if err != nil {
		return pki.Pair{}, err
	}
	request, err := admission.NewRequest(nodeName, key)
	if err == nil && serving {
		request.Spec, err = servingSpec(ctx, client, nodeName, key)
	}
	if err != nil {
		return pki.Pair{}, err
	}
	requests := client.CertificatesV1().CertificateSigningRequests()
	if _, err := requests.Create(ctx, request, metav1.CreateOptions{}); err != nil {
		return pki.Pair{}, err
	}
	pair := pki.Pair{Key: key}
	err = wait.Until(ctx, "request "+request.Name, poll, nil, func(ctx context.Context) error {
		current, err := requests.Get(ctx, request.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return wait.Final(err)
		} else if err != nil {
			return err
		}
		pair.Cert = current.Status.Certificate
		return progressOf(current)
	})
	return pair, err
}

// progressOf is nil once the request is signed. A refusal ends this wait, and the one for further requests around it.
func progressOf(request *certificatesv1.CertificateSigningRequest) error {
	for _, c := range request.Status.Conditions {
		if c.Type == certificatesv1.CertificateDenied || c.Type == certificatesv1.CertificateFailed {
			return wait.Final(wait.Final(fmt.Errorf("the cluster refused request %s: %s\nsee 'kubectl describe csr %[1]s'", request.Name, cmp.Or(c.Message, c.Reason))))
		}
	}
	switch {
	case len(request.Status.Certificate) > 0:
		return nil
	case admission.Decided(request):
		return errors.New("it is approved, and the controller manager has not signed it")
	}
	return errors.New("it has not been approved")
}

// servingSpec asks for the Node's own names and addresses, which is what the controller approves.
func servingSpec(ctx context.Context, client kubernetes.Interface, nodeName string, keyPEM []byte) (spec certificatesv1.CertificateSigningRequestSpec, err error) {
	own, err := client.CoreV1().Nodes().Get(ctx, nodeName, metav1.GetOptions{})
	if err != nil {
		return spec, err
	}
	var hosts []string
	var addresses []net.IP
	for _, address := range own.Status.Addresses {
		if ip := net.ParseIP(address.Address); ip != nil {
			addresses = append(addresses, ip)
		} else {
			hosts = append(hosts, address.Address)
		}
	}
	key, err := keyutil.ParsePrivateKeyPEM(keyPEM)
	if err != nil {
		return spec, err
	}
	spec.SignerName = certificatesv1.KubeletServingSignerName
	spec.Usages = []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageServerAuth}
	spec.Request, err = certutil.MakeCSR(key, &pkix.Name{CommonName: names.NodeUserPrefix + nodeName, Organization: []string{names.NodesGroup}}, hosts, addresses)
	return spec, err
}

func nodeClient(node nodestate.Node) (kubernetes.Interface, error) {
	own, err := kube.Config(node.Path(nodestate.KubeletKubeconfig))
	if err != nil {
		return nil, err
	}
	own.Timeout = requestTimeout
	return kubernetes.NewForConfig(own)
}
