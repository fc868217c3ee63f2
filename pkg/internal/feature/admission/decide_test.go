package admission

import (
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	mathrand "math/rand/v2"
	"slices"
	"strings"
	"testing"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/keyutil"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/feature/token"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func joinRequest(name string) *certificatesv1.CertificateSigningRequest {
	request := testutil.Must(NewRequest(name, testutil.Must(pki.NewKey())))
	request.Spec.Username = "system:bootstrap:abc123"
	return request
}

func someNodes() map[string]*corev1.Node {
	return map[string]*corev1.Node{
		"blank":    {ObjectMeta: metav1.ObjectMeta{Name: "blank"}},
		"blank.cp": {ObjectMeta: metav1.ObjectMeta{Name: "blank.cp", Labels: map[string]string{names.ControlPlaneLabel: ""}}},
		"joined":   {ObjectMeta: metav1.ObjectMeta{Name: "joined", Annotations: map[string]string{names.IdentityAnnotation: "x"}}},
		"running": {
			ObjectMeta: metav1.ObjectMeta{Name: "running"},
			Status:     corev1.NodeStatus{NodeInfo: corev1.NodeSystemInfo{KubeletVersion: "v1.34.0"}},
		},
	}
}

func find(name string) *corev1.Node { return someNodes()[name] }

func TestDecide(t *testing.T) {
	const yes, wait, inUse, other = "Admitted", "AwaitingApproval", "NameInUse", "TokenForAnotherNode"
	madeFor := func(name string) token.Scope { return token.Scope{Nodes: []string{name}} }
	outcomes := map[string]Outcome{yes: Approve, wait: Queue, inUse: Deny, other: Deny, "NotRegistered": Deny, "ControlPlaneNode": Deny}
	for _, c := range []struct {
		name  string
		scope token.Scope
		want  [3]string // automatic, manual, pre-registered
	}{
		{"new", token.Scope{}, [3]string{yes, wait, "NotRegistered"}},
		{"new", madeFor("new"), [3]string{yes, wait, "NotRegistered"}},
		{"new", madeFor("joined"), [3]string{other, other, other}},
		{"blank", token.Scope{}, [3]string{inUse, inUse, yes}},
		{"blank.cp", token.Scope{}, [3]string{inUse, inUse, "ControlPlaneNode"}},
		{"blank.cp", token.Scope{ControlPlane: true}, [3]string{inUse, inUse, yes}},
		{"blank.cp", madeFor("blank.cp"), [3]string{yes, wait, yes}},
		{"joined", token.Scope{}, [3]string{inUse, inUse, inUse}},
		{"running", token.Scope{ControlPlane: true}, [3]string{inUse, inUse, inUse}},
		{"running", madeFor("running"), [3]string{yes, wait, yes}},
	} {
		spec := joinRequest(c.name).Spec
		spec.Groups = c.scope.Groups()
		for i, policy := range config.Admissions() {
			got := Decide(policy, spec, find)
			if got.Reason != c.want[i] || got.Outcome != outcomes[got.Reason] ||
				!strings.Contains(got.Message, c.name) || strings.Contains(got.Message, "%!") {
				t.Errorf("%s with %+v under %s: got %+v, want %s", c.name, c.scope, policy, got, c.want[i])
			}
		}
	}
}

func TestOnlyAPlainNodeRequestPasses(t *testing.T) {
	type spec = certificatesv1.CertificateSigningRequestSpec
	key := testutil.Must(keyutil.ParsePrivateKeyPEM(testutil.Must(pki.NewKey())))
	signed := func(change func(*x509.CertificateRequest)) func(*spec) {
		return func(s *spec) {
			template := &x509.CertificateRequest{Subject: pkix.Name{CommonName: "system:node:new", Organization: []string{"system:nodes"}}}
			change(template)
			der := testutil.Must(x509.CreateCertificateRequest(rand.Reader, template, key))
			s.Request = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der})
		}
	}
	for name, change := range map[string]func(*spec){
		"good":            signed(func(*x509.CertificateRequest) {}),
		"good for RSA":    func(s *spec) { s.Usages = append(s.Usages, certificatesv1.UsageKeyEncipherment) },
		"no node":         signed(func(r *x509.CertificateRequest) { r.Subject.CommonName = "new" }),
		"no name":         signed(func(r *x509.CertificateRequest) { r.Subject.CommonName = "system:node:" }),
		"capitals":        signed(func(r *x509.CertificateRequest) { r.Subject.CommonName = "system:node:New" }),
		"another group":   signed(func(r *x509.CertificateRequest) { r.Subject.Organization = []string{"others"} }),
		"a longer name":   signed(func(r *x509.CertificateRequest) { r.Subject.Country = []string{"NL"} }),
		"a DNS name":      signed(func(r *x509.CertificateRequest) { r.DNSNames = []string{"new"} }),
		"another signer":  func(s *spec) { s.SignerName = certificatesv1.KubeAPIServerClientSignerName },
		"no token":        func(s *spec) { s.Username = "system:node:new" },
		"a further usage": func(s *spec) { s.Usages = append(s.Usages, certificatesv1.UsageServerAuth) },
		"no usage":        func(s *spec) { s.Usages = nil },
		"no request":      func(s *spec) { s.Request = nil },
		"a bad signature": func(s *spec) {
			block, _ := pem.Decode(s.Request)
			block.Bytes[len(block.Bytes)-1]++
			s.Request = pem.EncodeToMemory(block)
		},
	} {
		s := joinRequest("new").Spec
		change(&s)
		if got := Decide(config.AdmitAutomatic, s, find); (got.Reason == "Malformed") == strings.HasPrefix(name, "good") {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestNoTokenTakesANodeThatItWasNotMadeFor(t *testing.T) {
	random := mathrand.New(mathrand.NewPCG(3, 4))
	all := []string{"new", "blank", "blank.cp", "joined", "running"}
	policies := append(config.Admissions(), "", "unheard-of")
	for range 300 {
		name, policy := all[random.IntN(len(all))], policies[random.IntN(len(policies))]
		scope := token.Scope{ControlPlane: random.IntN(2) == 0}
		for range random.IntN(3) {
			scope.Nodes = append(scope.Nodes, all[random.IntN(len(all))])
		}
		spec := joinRequest(name).Spec
		spec.Groups = scope.Groups()
		got := Decide(policy, spec, find)
		mustBeBound := IsClaimed(find(name)) || len(scope.Nodes) > 0
		if got.Outcome != Deny && mustBeBound && !slices.Contains(scope.Nodes, name) ||
			got.Outcome == Approve && policy != config.AdmitAutomatic && (policy != config.AdmitPreRegistered || find(name) == nil) {
			t.Fatalf("%s with %+v under %q: %+v", name, scope, policy, got)
		}
	}
}

func TestPolicyOfFailsClosed(t *testing.T) {
	policies := map[string]config.Admission{" Automatic\n": "automatic", "pre-registered": "pre-registered", "auto": "manual", "": "manual"}
	for text, want := range policies {
		if got := PolicyOf(&corev1.ConfigMap{Data: map[string]string{policyKey: text}}); got != want {
			t.Errorf("%q is %s", text, got)
		}
	}
	if got := PolicyOf(nil); got != config.AdmitManual {
		t.Errorf("none is %s", got)
	}
}

func TestARequestIsNamedAfterItsKey(t *testing.T) {
	key := testutil.Must(pki.NewKey())
	fingerprint, request := testutil.Must(Fingerprint(key)), testutil.Must(NewRequest("new", key))
	if len(fingerprint) != 20 || request.Name != "node-"+fingerprint || summarizeRequest(request).Fingerprint != fingerprint ||
		request.Name == joinRequest("new").Name {
		t.Errorf("%s has the request %s", fingerprint, request.Name)
	}
	if _, err := NewRequest("new", key[:len(key)/2]); err == nil {
		t.Error("half a key will do")
	}
}
