package certs

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"math/big"
	"testing"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/feature/admission"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

// signingAPI answers each request at once: with a certificate of h's signer, or with a denial if h is nil.
func signingAPI(t *testing.T, h *host) *fake.Clientset {
	client := fake.NewSimpleClientset(&corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "a"},
		Status:     corev1.NodeStatus{Addresses: []corev1.NodeAddress{{Address: "192.0.2.10"}, {Address: "a"}}},
	})
	client.PrependReactor("create", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		request := action.(clienttesting.CreateAction).GetObject().(*certificatesv1.CertificateSigningRequest)
		if h == nil {
			request.Status.Conditions = []certificatesv1.CertificateSigningRequestCondition{
				{Type: certificatesv1.CertificateDenied, Message: "not today"},
			}
			return false, nil, nil
		}
		asked, err := admission.ParseRequest(request.Spec.Request)
		testutil.NoError(t, err)
		ca, err := tls.X509KeyPair(h.file(inPKI(pki.SignerFile)), h.file(inPKI("ca.key")))
		testutil.NoError(t, err)
		usage := x509.ExtKeyUsageClientAuth
		if request.Spec.SignerName == certificatesv1.KubeletServingSignerName {
			usage = x509.ExtKeyUsageServerAuth
		}
		der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
			SerialNumber: big.NewInt(1), Subject: asked.Subject, DNSNames: asked.DNSNames, IPAddresses: asked.IPAddresses,
			ExtKeyUsage: []x509.ExtKeyUsage{usage},
			NotBefore:   h.clock.Add(-5 * time.Minute), NotAfter: h.clock.Add(day),
		}, ca.Leaf, asked.PublicKey, ca.PrivateKey)
		request.Status.Certificate = pki.Bundle(&x509.Certificate{Raw: der})
		return err != nil, nil, err
	})
	return client
}

func TestAWorkerThroughARotation(t *testing.T) {
	cp := newHost(t, "a", nil)
	w, stale, settings := cp.worker(), cp.clone(), nodestate.Settings{Name: "a"}
	r := begin(cp, "first")
	drop := func(w *host) error {
		return w.dropOldCAs(map[string]*x509.Certificate{pki.ClusterCA: r.ca}, w.kubeletLeaves("a", nil))
	}
	if old := FilesThatNeedOldCA(w.list(true), r.public); len(old) != 3 {
		t.Errorf("before it trusts, it depends on %v", old)
	}
	testutil.NoError(t, errors.Join(w.addToBundle(pki.ClusterCA, r.ca), r.steps()[0](cp), r.steps()[1](cp)))
	ended, cancel := context.WithDeadline(t.Context(), time.Time{}.Add(1))
	defer cancel()
	w.unchangedBy("a step that failed", func() {
		wantError(t, drop(w), nodestate.KubeletServerCert)
		wantError(t, w.requestKubeletCerts(ended, signingAPI(t, stale), settings, time.Time{}, r.ca), "signs with another CA")
		wantError(t, w.requestKubeletCerts(t.Context(), signingAPI(t, nil), settings, time.Time{}, r.ca), "not today")
	})
	reissue := func(w *host) error {
		return w.requestKubeletCerts(t.Context(), signingAPI(t, cp), settings, time.Time{}, r.ca)
	}
	testutil.NoError(t, r.steps()[2](cp))
	for _, killed := range w.killedIn(reissue) {
		testutil.NoError(t, errors.Join(reissue(killed), drop(killed)))
		trusted := killed.file(nodestate.CAFile)
		testutil.NoError(t, handshake(cp.clock, killed.pair(nodestate.KubeletClientCert), trusted,
			"kubernetes", cp.pair(inPKI("apiserver.crt")), cp.file(nodestate.CAFile)))
		testutil.NoError(t, handshake(cp.clock, cp.pair(inPKI("apiserver-kubelet-client.crt")), cp.file(nodestate.CAFile),
			"192.0.2.10", killed.pair(nodestate.KubeletServerCert), trusted))
	}
}

func TestAWorkerRenewsWhatIsOlder(t *testing.T) {
	cp := newHost(t, "a", nil)
	w := cp.worker()
	renew := func(since time.Time, want int) {
		t.Helper()
		api := signingAPI(t, cp)
		testutil.NoError(t, w.requestKubeletCerts(t.Context(), api, nodestate.Settings{Name: "a"}, since, nil))
		made, err := api.CertificatesV1().CertificateSigningRequests().List(t.Context(), metav1.ListOptions{})
		if err != nil || len(made.Items) != want {
			t.Errorf("%d requests, not %d (%v)", len(made.Items), want, err)
		}
	}
	renew(cp.clock.Add(-time.Minute), 0)
	renew(time.Now().Add(time.Second), 2)
	renew(cp.clock.Add(-time.Minute), 0)
	// The controller manager backdates less than bootlet does, which must not make its certificates look newer.
	renew(time.Now().Add(time.Second), 2)
	w.clock = w.clock.Add(2 * day)
	wantError(t, w.requestKubeletCerts(t.Context(), signingAPI(t, cp), nodestate.Settings{Name: "a"}, w.clock, nil), "token create --node a")
}
