package assetdir

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

// verified checks a pair as a TLS peer would, for host if it serves and else as a client.
func verified(t *testing.T, ca, cert, key []byte, host string) *x509.Certificate {
	t.Helper()
	pair, err := tls.X509KeyPair(cert, key)
	testutil.NoError(t, err)
	options := x509.VerifyOptions{Roots: x509.NewCertPool(), CurrentTime: noon(), DNSName: host}
	options.Roots.AppendCertsFromPEM(ca)
	if host == "" {
		options.KeyUsages = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}
	}
	if _, err := pair.Leaf.Verify(options); err != nil {
		t.Errorf("%s: %v", pair.Leaf.Subject, err)
	}
	return pair.Leaf
}

func TestChainsVerify(t *testing.T) {
	dir := rendered(t, testCluster(t, func(c *config.Cluster) {
		c.Endpoint, c.ExtraSANs = "api.example.com:443", []string{"*.example.org", "198.51.100.1"}
		c.Node.Addresses, c.Network.DNSDomain = []string{"192.0.2.10", "2001:db8::10"}, "corp.internal"
	}))
	for _, leaf := range []struct {
		name, ca string
		hosts    []string
	}{
		{"apiserver", "ca", []string{
			"kubernetes", "kubernetes.default.svc", "kubernetes.default.svc.corp.internal", "node-1", "127.0.0.1", "192.0.2.10",
			"2001:db8::10", "10.96.0.1", "fd00:10:96::1", "api.example.com", "a.example.org", "198.51.100.1",
		}},
		{"apiserver-kubelet-client", "ca", []string{""}},
		{"front-proxy-client", "front-proxy-ca", []string{""}},
		{"apiserver-etcd-client", "etcd/ca", []string{""}},
		{"etcd/healthcheck-client", "etcd/ca", []string{""}},
		{"etcd/server", "etcd/ca", []string{"", "127.0.0.1", "192.0.2.10"}},
		{"etcd/peer", "etcd/ca", []string{"", "192.0.2.10"}},
	} {
		for _, host := range leaf.hosts {
			caCert := read(t, dir, "tls/"+leaf.ca+".crt")
			cert := verified(t, caCert, read(t, dir, "tls/"+leaf.name+".crt"), read(t, dir, "tls/"+leaf.name+".key"), host)
			if len(cert.Subject.Organization) > 0 {
				t.Errorf("%s is in groups %v", leaf.name, cert.Subject.Organization)
			}
		}
	}
}

func TestKubeconfigs(t *testing.T) {
	dir := rendered(t, testCluster(t, func(c *config.Cluster) { c.Endpoint = "api.example.com:443" }))
	for name, want := range map[string]string{
		"admin":              "https://api.example.com:443 CN=kubernetes-admin,O=system:masters",
		"controller-manager": "https://127.0.0.1:6443 CN=system:kube-controller-manager",
		"scheduler":          "https://127.0.0.1:6443 CN=system:kube-scheduler",
	} {
		c, err := clientcmd.RESTConfigFromKubeConfig(read(t, dir, "auth/"+name+".conf"))
		testutil.NoError(t, err)
		if got := c.Host + " " + verified(t, c.CAData, c.CertData, c.KeyData, "").Subject.String(); got != want {
			t.Errorf("%s: %s", name, got)
		}
	}
	both := read(t, dir, kubeletClient)
	if got := verified(t, read(t, dir, "tls/ca.crt"), both, both, "").Subject.String(); got != "CN=system:node:node-1,O=system:nodes" {
		t.Errorf("the kubelet is %s", got)
	}
	text := string(read(t, dir, kubeletKubeconfig))
	if strings.Count(text, nodestate.KubeletClientCert) != 2 || !strings.Contains(text, nodestate.CAFile) {
		t.Errorf("kubelet.conf is\n%s", text)
	}
}

func TestDamage(t *testing.T) {
	c := testCluster(t)
	roots := []string{"tls/ca.crt", "tls/ca.key", "tls/etcd/ca.key", "tls/front-proxy-ca.crt", serviceAccountKey, encryptionConfig}
	leaves := []string{"tls/apiserver.crt", "tls/etcd/peer.key", serviceAccountPub, "auth/admin.conf", kubeletKubeconfig, kubeletClient}
	for how, damage := range map[string]func(string) error{
		"removed":   os.Remove,
		"emptied":   func(path string) error { return os.Truncate(path, 0) },
		"truncated": func(path string) error { return os.Truncate(path, 100) },
	} {
		for _, path := range slices.Concat(roots, leaves) {
			t.Run(how+" "+path, func(t *testing.T) {
				dir := rendered(t, c)
				testutil.NoError(t, damage(filepath.Join(dir, path)))
				_, err := Open(dir)
				wantError(t, err, filepath.Base(path))
				if errors.Is(err, fs.ErrNotExist) {
					t.Error("damage looks like an empty directory")
				}
				before := contents(t, dir)
				err = Render(t.Context(), dir, c, noon())
				if slices.Contains(leaves, path) {
					_, openErr := Open(dir)
					testutil.NoError(t, errors.Join(err, openErr))
					return
				}
				wantError(t, err, filepath.Base(path), "restore it")
				if !maps.Equal(before, contents(t, dir)) {
					t.Error("a refused render changed files")
				}
			})
		}
	}
}

func TestADamagedRecordCostsNoKey(t *testing.T) {
	dir := rendered(t, testCluster(t))
	before := contents(t, dir)
	write(t, dir, stateFileName, []byte("{"))
	_, err := Open(dir)
	wantError(t, err, stateFileName, "remove it and render again")
	testutil.NoError(t, os.Remove(filepath.Join(dir, stateFileName)))
	testutil.NoError(t, Render(t.Context(), dir, testCluster(t), noon()))
	if got := changed(before, contents(t, dir)); len(got) > 0 {
		t.Errorf("changed %v", got)
	}
}

func TestUsersOwnAuthority(t *testing.T) {
	other, dir := rendered(t, testCluster(t)), t.TempDir()
	write(t, dir, "tls/ca.crt", read(t, other, "tls/ca.crt"))
	wantError(t, Render(t.Context(), dir, testCluster(t), noon()), "ca.key", "the key is missing")
	write(t, dir, "tls/ca.key", read(t, other, "tls/ca.key"))
	testutil.NoError(t, Render(t.Context(), dir, testCluster(t), noon()))
	verified(t, read(t, other, "tls/ca.crt"), read(t, dir, "tls/apiserver.crt"), read(t, dir, "tls/apiserver.key"), "kubernetes")
}

func TestClock(t *testing.T) {
	c := testCluster(t, func(c *config.Cluster) { c.Certificates.LeafLifetime.Duration = 24 * time.Hour })
	assets, err := Open(rendered(t, c))
	testutil.NoError(t, err)
	testutil.NoError(t, assets.CheckClock(noon().Add(-59*time.Minute)))

	behind := noon().Add(-2 * time.Hour)
	wantError(t, assets.CheckClock(behind), "not valid before 2030-05-01T11:00:00Z", "2030-05-01T10:00:00Z")
	wantError(t, Render(t.Context(), assets.Dir, c, behind), "not valid before 2030-05-01T11:00:00Z", "2030-05-01T10:00:00Z")

	late := noon().Add(48 * time.Hour)
	wantError(t, assets.CheckClock(late), "expired at 2030-05-02T12:00:00Z", "2030-05-03T12:00:00Z", "render again")
	testutil.NoError(t, Render(t.Context(), assets.Dir, c, late))
	testutil.NoError(t, assets.CheckClock(late))
}

func TestExternalEtcd(t *testing.T) {
	source := rendered(t, testCluster(t))
	clientKey := read(t, source, "tls/apiserver-etcd-client.key")
	write(t, source, "both.pem", slices.Concat(read(t, source, "tls/apiserver-etcd-client.crt"), clientKey))
	external := testCluster(t, func(c *config.Cluster) {
		c.Etcd.External = &config.ExternalEtcd{
			Endpoints: []string{"https://etcd.example.com:2379", "https://[2001:db8::5]:2379"},
			CAFile:    source + "/tls/etcd/ca.crt", CertFile: source + "/both.pem", KeyFile: source + "/both.pem",
		}
	})
	dir := rendered(t, testCluster(t))
	localKey := string(read(t, dir, "tls/etcd/ca.key"))
	testutil.NoError(t, Render(t.Context(), dir, external, noon()))

	files := contents(t, dir)
	if files["bootstrap-manifests/etcd.yaml"] != "" || strings.Contains(strings.Join(manifest.Images(external), " "), "etcd") {
		t.Error("a local etcd remains")
	}
	if files["tls/etcd/ca.key"] != localKey || strings.Contains(files["tls/external-etcd/client.crt"], "KEY") {
		t.Error("a key was lost or made public")
	}
	verified(t, read(t, dir, externalEtcdCA), read(t, dir, "tls/external-etcd/client.crt"), read(t, dir, "tls/external-etcd/client.key"), "")
	api := staticPod(t, dir, "bootstrap-kube-apiserver").Spec
	wantFlags(t, api, "--etcd-servers=https://etcd.example.com:2379,https://[2001:db8::5]:2379")
	checkFilesExist(t, dir, api)

	write(t, source, "both.pem", slices.Concat(read(t, source, "tls/apiserver-etcd-client.crt"), read(t, source, "tls/sa.key")))
	wantError(t, Render(t.Context(), dir, external, noon()), "etcd.external.certFile and keyFile", "does not belong")

	testutil.NoError(t, os.RemoveAll(source))
	testutil.NoError(t, Render(t.Context(), dir, external, noon()))
	_, err := Open(dir)
	testutil.NoError(t, err)
	if got := changed(files, contents(t, dir)); len(got) > 0 {
		t.Errorf("without the originals, changed %v", got)
	}
}
