package certs

import (
	"context"
	"crypto/x509"
	"errors"
	"net"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/feature/admission"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	requestTimeout = 5 * time.Second
	// requestInterval is the pause between certificate requests. It is long because each request stays in the API for an hour.
	requestInterval = 5 * time.Second
)

// requestKubeletCerts replaces the kubelet's certificates through certificate requests to the API.
// It replaces those that are invalid or issued before since and, if ca is not nil, those that ca did not sign.
func (f nodeFiles) requestKubeletCerts(ctx context.Context, client kubernetes.Interface, settings nodestate.Settings, since time.Time,
	ca *x509.Certificate) error {
	for _, l := range f.kubeletLeaves(settings.Name, settings.Addresses) {
		stored, err := f.readLeaf(l)
		if err != nil {
			return err
		}
		if l.path == nodestate.KubeletClientCert && f.isOutdated(stored, time.Time{}) {
			return hint.Errorf("%s has expired or is damaged, so this node cannot ask for another", l.path).
				Fix("run 'bootlet token create --node %s' on a control-plane node, then run the printed command here", settings.Name)
		}
		if !f.isOutdated(stored, since) && (ca == nil || stored.signedBy(ca)) {
			continue
		}
		var pair pki.Pair
		err = wait.Until(ctx, "a new "+l.path, requestInterval, nil, func(ctx context.Context) (err error) {
			if pair, err = requestKeyPair(ctx, client, settings.Name, l.path == nodestate.KubeletServerCert); err != nil {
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

// requestKeyPair creates a key, requests a client or serving certificate for it, and waits until that is signed.
func requestKeyPair(ctx context.Context, client kubernetes.Interface, nodeName string, serving bool) (pki.Pair, error) {
	key, err := pki.NewKey()
	if err != nil {
		return pki.Pair{}, err
	}
	request, err := admission.NewRequest(nodeName, key)
	if err == nil && serving {
		err = makeServingRequest(ctx, client, &request.Spec, nodeName, key)
	}
	if err != nil {
		return pki.Pair{}, err
	}
	cert, err := admission.RequestCertificate(ctx, client, request, admission.Decision{Outcome: admission.Queue}, poll)
	// A further request would be refused too.
	if errors.Is(err, admission.ErrRefused) {
		err = wait.Permanent(hint.Wrap(err).Fix("see 'kubectl describe csr %s'", request.Name))
	}
	return pki.Pair{Cert: cert, Key: key}, err
}

// makeServingRequest changes spec to request a serving certificate. It lists the names and addresses in the Node's status,
// because the controller approves only those.
func makeServingRequest(ctx context.Context, client kubernetes.Interface, spec *certificatesv1.CertificateSigningRequestSpec,
	nodeName string, keyPEM []byte) error {
	own, err := client.CoreV1().Nodes().Get(ctx, nodeName, metav1.GetOptions{})
	if err != nil {
		return err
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
		return err
	}
	spec.SignerName = certificatesv1.KubeletServingSignerName
	spec.Usages = []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageServerAuth}
	spec.Request, err = certutil.MakeCSR(key, admission.NodeSubject(nodeName), hosts, addresses)
	return err
}
