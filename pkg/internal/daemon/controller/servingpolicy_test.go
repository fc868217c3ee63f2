package controller

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"log/slog"
	"net"
	"strings"
	"testing"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
)

type requestSpec = certificatesv1.CertificateSigningRequestSpec

func testController(client *fake.Clientset) *controller {
	return &controller{Options: Options{PauseImage: "pause", Log: slog.New(slog.DiscardHandler)}, client: client}
}

func testNode(name string, addresses ...string) *corev1.Node {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
	for _, address := range addresses {
		node.Status.Addresses = append(node.Status.Addresses, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: address})
	}
	return node
}

// servingRequest is what the kubelet of node "a" sends for hosts, after edit.
func servingRequest(t *testing.T, edit func(*x509.CertificateRequest), hosts ...string) requestSpec {
	t.Helper()
	template := &x509.CertificateRequest{Subject: pkix.Name{CommonName: "system:node:a", Organization: []string{names.NodesGroup}}}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	if edit != nil {
		edit(template)
	}
	der, err := x509.CreateCertificateRequest(rand.Reader, template, ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	if err != nil {
		t.Fatal(err)
	}
	return requestSpec{
		Request:    pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der}),
		SignerName: certificatesv1.KubeletServingSignerName,
		Username:   "system:node:a", Groups: []string{names.NodesGroup},
		Usages: []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageServerAuth},
	}
}

func expectRefusal(t *testing.T, name string, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || (err != nil && !strings.Contains(err.Error(), want)) {
		t.Errorf("%s: got %v, want %q", name, err, want)
	}
}

func TestANodeGetsOnlyItsOwnHosts(t *testing.T) {
	for host, want := range map[string]string{
		"192.0.2.1":                            "",
		"2001:DB8:0::1":                        "",
		"a.example.com":                        "",
		"192.0.2.2":                            "belongs to node b",
		"B.":                                   "belongs to node b",
		"10.96.0.1":                            "belongs to the API",
		"kubernetes":                           "belongs to the API",
		"kubernetes.default.svc.cluster.local": "belongs to the API",
		"API.example.com":                      "belongs to the API",
		"x.api.example.com":                    "belongs to the API",
		"*.example.com":                        "is a wildcard",
	} {
		// A node writes its own status, so here it claims each host.
		policy := servingPolicy{
			[]*corev1.Node{testNode("a", host), testNode("b", "192.0.2.2")}, "10.96.0.1", []string{"api.example.com", "*.api.example.com"},
		}
		expectRefusal(t, host, policy.check(servingRequest(t, nil, "a", host)), want)
	}
}

func TestAControlPlaneNodeMayBeTheEndpoint(t *testing.T) {
	node := testNode("a", "192.0.2.1")
	node.Labels = map[string]string{names.ControlPlaneLabel: ""}
	policy := servingPolicy{nodes: []*corev1.Node{node}, apiHosts: []string{"192.0.2.1"}}
	expectRefusal(t, "its own address", policy.check(servingRequest(t, nil, "192.0.2.1")), "")
}

func TestOnlyAKubeletsServingRequestPasses(t *testing.T) {
	type x509Request = x509.CertificateRequest
	for name, c := range map[string]struct {
		request func(*x509Request)
		spec    func(*requestSpec)
		want    string
	}{
		"an RSA key's usage": {spec: func(s *requestSpec) { s.Usages = append(s.Usages, certificatesv1.UsageKeyEncipherment) }},
		"client usage":       {spec: func(s *requestSpec) { s.Usages = append(s.Usages, certificatesv1.UsageClientAuth) }, want: "usages"},
		"another signer": {
			spec: func(s *requestSpec) { s.SignerName = certificatesv1.KubeAPIServerClientSignerName }, want: "another signer",
		},
		"a person":          {spec: func(s *requestSpec) { s.Username = "a" }, want: "not a node"},
		"outside the group": {spec: func(s *requestSpec) { s.Groups = nil }, want: "not a node"},
		"another node":      {spec: func(s *requestSpec) { s.Username = "system:node:b" }, want: "subject"},
		"no request":        {spec: func(s *requestSpec) { s.Request = []byte("text") }, want: "no certificate request"},
		"another group": {
			request: func(r *x509Request) { r.Subject.Organization = []string{names.NodesGroup, "system:masters"} }, want: "subject",
		},
		"an e-mail address": {request: func(r *x509Request) { r.EmailAddresses = []string{"a@example.com"} }, want: "e-mail"},
		"no host":           {request: func(r *x509Request) { r.DNSNames = nil }, want: "no name or address"},
		"an unclaimed host": {request: func(r *x509Request) { r.DNSNames = []string{"c"} }, want: "not among the addresses of node a"},
	} {
		spec := servingRequest(t, c.request, "a")
		if c.spec != nil {
			c.spec(&spec)
		}
		expectRefusal(t, name, servingPolicy{nodes: []*corev1.Node{testNode("a")}}.check(spec), c.want)
	}
}

func TestTheApproverTouchesOnlyRightAndUndecidedRequests(t *testing.T) {
	type request = certificatesv1.CertificateSigningRequest
	right := &request{ObjectMeta: metav1.ObjectMeta{Name: "right"}, Spec: servingRequest(t, nil, "a")}
	wrong := &request{ObjectMeta: metav1.ObjectMeta{Name: "wrong"}, Spec: servingRequest(t, nil, "b")}
	denied := &request{ObjectMeta: metav1.ObjectMeta{Name: "denied"}, Spec: right.Spec}
	denied.Status.Conditions = []certificatesv1.CertificateSigningRequestCondition{{Type: certificatesv1.CertificateDenied}}
	client := fake.NewClientset(right, wrong, denied)
	a := servingApprover{controller: testController(client)}
	if err := a.approveServingRequests(t.Context(), []*request{right, wrong, denied}, []*corev1.Node{testNode("a")}); err != nil {
		t.Fatal(err)
	}
	if actions := client.Actions(); len(actions) != 1 || actions[0].GetSubresource() != "approval" {
		t.Fatalf("got %v", actions)
	}
	got, err := client.CertificatesV1().CertificateSigningRequests().Get(t.Context(), "right", metav1.GetOptions{})
	if err != nil || len(got.Status.Conditions) != 1 || got.Status.Conditions[0].Type != certificatesv1.CertificateApproved {
		t.Errorf("got %v, %v", got, err)
	}
}
