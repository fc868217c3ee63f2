package peer

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestOnlyNodesAreServed(t *testing.T) {
	c, now := newCluster(t), time.Now()
	c.addNode().prove(t)
	serving := worker()
	serving.Usages = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	for name, pair := range map[string]pki.Pair{
		"a node":                 c.issue(worker(), now),
		"no certificate":         {},
		"an administrator":       c.issue(pki.Client("admin", "system:masters"), now),
		"only the name":          c.issue(pki.Client("system:node:worker"), now),
		"only the group":         c.issue(pki.Client("worker", "system:nodes"), now),
		"an empty name":          c.issue(pki.Client("system:node:", "system:nodes"), now),
		"a serving certificate":  c.issue(serving, now),
		"an expired certificate": c.issue(worker(), now.Add(-3*time.Hour)),
		"another cluster's node": newCluster(t).issue(worker(), now),
	} {
		client := c.client()
		cert, err := tls.X509KeyPair(pair.Cert, pair.Key)
		if pair.Cert != nil {
			testutil.NoError(t, err)
		}
		client.TLS.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &cert, nil }
		if _, err := client.ProvenKubelet(t.Context()); (err == nil) != (name == "a node") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestCertificatesAreReadForEachHandshake(t *testing.T) {
	c := newCluster(t)
	n := c.addNode()
	n.prove(t)
	_, err := c.client().ProvenKubelet(t.Context())
	testutil.NoError(t, err)
	c.ca = newCluster(t).ca
	if _, err := c.client().ProvenKubelet(t.Context()); err == nil {
		t.Error("a server of another authority is trusted")
	}
	c.writePKI(n.pkiDir)
	_, err = c.client().ProvenKubelet(t.Context())
	testutil.NoError(t, err)
}

func TestRequests(t *testing.T) {
	c := newCluster(t)
	sha := c.addNode().prove(t)
	for _, test := range []struct {
		method, path, byteRange string
		status                  int
		body                    string
	}{
		{"GET", kubeletsPath + sha, "", 200, kubelet},
		{"GET", kubeletsPath + sha, "bytes=10-", 206, kubelet[10:]},
		{"GET", kubeletsPath + sha, "bytes=38-", 416, ""},
		{"GET", kubeletsPath + strings.Repeat("0", 64), "", 404, ""},
		{"GET", kubeletsPath + strings.ToUpper(sha), "", 400, ""},
		{"GET", kubeletsPath + "kubelet.json", "", 400, ""},
		{"GET", kubeletsPath + sha + "/kubelet", "", 404, ""},
		{"GET", kubeletsPath, "", 404, ""},
		{"PUT", kubeletsPath + sha, "", 405, ""},
		{"DELETE", kubeletsPath + sha, "", 405, ""},
		{"POST", provenPath, "", 405, ""},
	} {
		if status, body := c.request(test.method, test.path, test.byteRange); status != test.status || status < 300 && body != test.body {
			t.Errorf("%+v: %d %q", test, status, body)
		}
	}
}

func TestADamagedKubeletIsNotServed(t *testing.T) {
	c := newCluster(t)
	n := c.addNode()
	sha := n.prove(t)
	path, err := n.store.Path(sha)
	testutil.NoError(t, err)
	for _, step := range []struct {
		content string
		want    int
	}{{kubelet, 200}, {"junk", 500}, {kubelet, 200}} {
		testutil.NoError(t, os.WriteFile(path, []byte(step.content), 0o755))
		if status, _ := c.request(http.MethodHead, kubeletsPath+sha, ""); status != step.want {
			t.Errorf("%q: %d", step.content, status)
		}
	}
}

func TestTransfersAreBounded(t *testing.T) {
	c := newCluster(t)
	n := c.addNode()
	path := kubeletsPath + n.prove(t)
	for range maxTransfers {
		n.transferSlots <- struct{}{}
	}
	for method, want := range map[string]int{http.MethodGet: 503, http.MethodHead: 200} {
		if status, _ := c.request(method, path, ""); status != want {
			t.Errorf("%s with every slot taken: %d", method, status)
		}
	}
	<-n.transferSlots
	if status, _ := c.request(http.MethodGet, path, ""); status != 200 {
		t.Errorf("with a slot free: %d", status)
	}
	select {
	case n.transferSlots <- struct{}{}:
	case <-time.After(time.Minute):
		t.Error("a finished transfer keeps its slot")
	}
}
