package assetdir

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

// wantRefusal expects those words from Plan and Render, and that nothing changes.
func wantRefusal(t *testing.T, dir string, c config.Cluster, words ...string) {
	t.Helper()
	before := contents(t, dir)
	_, err := Plan(dir, c, noon())
	wantError(t, err, words...)
	wantError(t, Render(t.Context(), dir, c, noon()), words...)
	if after := contents(t, dir); !maps.Equal(before, after) {
		t.Errorf("changed %v", changed(before, after))
	}
}

func TestAFirstRenderReplacesNoFile(t *testing.T) {
	paths := []string{
		"auth/admin.conf", kubeletKubeconfig, kubeletClient, "tls/apiserver.crt", "tls/etcd/peer.key", serviceAccountPub, signerCert,
		"manifests/coredns.yaml", "bootstrap-manifests/etcd.yaml",
	}
	dir := t.TempDir()
	for _, path := range paths {
		write(t, dir, path, []byte("mine\n"))
	}
	wantRefusal(t, dir, testCluster(t), append(paths, "is not bootlet's")...)
}

func TestAFileThatTookThePlaceOfBootletsIsNotReplaced(t *testing.T) {
	c := testCluster(t)
	other := rendered(t, c)
	for _, test := range []struct {
		name, path string
		content    func(own []byte) []byte
	}{
		{"another cluster's kubeconfig", "auth/admin.conf", func([]byte) []byte { return read(t, other, "auth/admin.conf") }},
		{"one more user", "auth/admin.conf", func(own []byte) []byte { return append(own, "- name: alice\n  user: {token: t}\n"...) }},
		{"a token", "auth/kubelet.conf", func([]byte) []byte { return []byte("users: [{name: alice, user: {token: t}}]\n") }},
		{"notes", "auth/scheduler.conf", func([]byte) []byte { return []byte("mine\n") }},
		{"another authority's certificate", "tls/apiserver.crt", func([]byte) []byte { return read(t, other, "tls/apiserver.crt") }},
		{"another public key", serviceAccountPub, func([]byte) []byte { return read(t, other, serviceAccountPub) }},
		{"a manifest", "manifests/coredns.yaml", func([]byte) []byte { return []byte("kind: Deployment\n") }},
	} {
		t.Run(test.name, func(t *testing.T) {
			dir := rendered(t, c)
			write(t, dir, test.path, test.content(read(t, dir, test.path)))
			wantRefusal(t, dir, c, test.path, "is not bootlet's")
		})
	}
}

func TestEditsToBootletsFilesAreUndone(t *testing.T) {
	dir := rendered(t, testCluster(t))
	before := contents(t, dir)
	for _, path := range []string{"auth/admin.conf", kubeletKubeconfig, "manifests/joining.yaml"} {
		write(t, dir, path, bytes.ReplaceAll(read(t, dir, path), []byte("https://"), []byte("https://1")))
	}
	testutil.NoError(t, Render(t.Context(), dir, testCluster(t), noon()))
	if got := changed(before, contents(t, dir)); len(got) > 0 {
		t.Errorf("still edited: %v", got)
	}
}

func TestANewAuthorityIssuesEveryCertificateAgain(t *testing.T) {
	other, dir := rendered(t, testCluster(t)), rendered(t, testCluster(t))
	for _, path := range []string{"tls/ca.crt", "tls/ca.key"} {
		write(t, dir, path, read(t, other, path))
	}
	testutil.NoError(t, Render(t.Context(), dir, testCluster(t), noon()))
	_, err := Open(dir)
	testutil.NoError(t, err)
}

func TestAKeyStaysWhereItsOwnerKeepsIt(t *testing.T) {
	for kind, link := range map[string]func(from, to string) error{"symbolic": os.Symlink, "hard": os.Link} {
		t.Run(kind, func(t *testing.T) {
			vault, dir := rendered(t, testCluster(t)), t.TempDir()
			keys := []string{"tls/ca.crt", "tls/ca.key", serviceAccountKey, encryptionConfig}
			testutil.NoError(t, os.Mkdir(filepath.Join(dir, TLSDir), 0o700))
			for _, path := range keys {
				testutil.NoError(t, os.Chmod(filepath.Join(vault, path), 0o400))
				testutil.NoError(t, link(filepath.Join(vault, path), filepath.Join(dir, path)))
			}
			testutil.NoError(t, Render(t.Context(), dir, testCluster(t), noon()))
			_, err := Open(dir)
			testutil.NoError(t, err)
			for _, path := range keys {
				kept, _ := os.Stat(filepath.Join(vault, path))
				if used, _ := os.Stat(filepath.Join(dir, path)); !os.SameFile(kept, used) {
					t.Errorf("%s has become a copy", path)
				}
			}
		})
	}
}

func TestASymbolicLinkIsNeverReplaced(t *testing.T) {
	dir, moved := rendered(t, testCluster(t)), filepath.Join(t.TempDir(), "config")
	testutil.NoError(t, os.Rename(filepath.Join(dir, "auth/admin.conf"), moved))
	testutil.NoError(t, os.Symlink(moved, filepath.Join(dir, "auth/admin.conf")))
	testutil.NoError(t, Render(t.Context(), dir, testCluster(t), noon()))
	wantRefusal(t, dir, testCluster(t, func(c *config.Cluster) { c.Endpoint = "api.example.com:443" }), "admin.conf", "is a link")

	unmounted := t.TempDir()
	testutil.NoError(t, os.Mkdir(filepath.Join(unmounted, TLSDir), 0o700))
	testutil.NoError(t, os.Symlink(filepath.Join(t.TempDir(), "ca.key"), filepath.Join(unmounted, "tls/ca.key")))
	wantError(t, Render(t.Context(), unmounted, testCluster(t), noon()), "ca.key", "which is missing")
}

func TestAKeyInACertificatesFileIsNotPublished(t *testing.T) {
	own, dir := rendered(t, testCluster(t)), t.TempDir()
	write(t, dir, "tls/ca.key", read(t, own, "tls/ca.key"))
	write(t, dir, "tls/ca.crt", slices.Concat(read(t, own, "tls/ca.crt"), read(t, own, "tls/ca.key")))
	wantRefusal(t, dir, testCluster(t), "ca.crt", "holds a private key")

	testutil.NoError(t, Rebuild(t.Context(), dir, testCluster(t), noon()))
	if !bytes.Equal(read(t, dir, "tls/ca.crt"), read(t, own, "tls/ca.crt")) ||
		!bytes.Equal(read(t, dir, "manifests/joining.yaml"), read(t, own, "manifests/joining.yaml")) {
		t.Error("the key is in ca.crt or in cluster-info")
	}
}

func TestRebuildReplacesCertificatesThatItHasNoRecordOf(t *testing.T) {
	dir := rendered(t, testCluster(t))
	testutil.NoError(t, os.Remove(filepath.Join(dir, stateFileName)))
	moved := testCluster(t, func(c *config.Cluster) { c.Node.Addresses = []string{"192.0.2.11"} })
	testutil.NoError(t, Rebuild(t.Context(), dir, moved, noon()))
	verified(t, read(t, dir, "tls/ca.crt"), read(t, dir, "tls/apiserver.crt"), read(t, dir, "tls/apiserver.key"), "192.0.2.11")
}

func TestUnusedKeys(t *testing.T) {
	dir := rendered(t, testCluster(t, func(c *config.Cluster) {
		c.APIServer.ExtraArgs = []string{"--tls-sni-cert-key=/etc/kubernetes/pki/sni.crt,/etc/kubernetes/pki/sni.key"}
	}))
	for _, name := range []string{"sni.key", "hook.key", "root/ca.key"} {
		write(t, dir, "tls/"+name, read(t, dir, serviceAccountKey))
	}
	write(t, dir, "tls/hook.conf", []byte("client-key: hook.key\n"))
	if got, err := UnusedKeys(dir); err != nil || !slices.Equal(got, []string{"root/ca.key"}) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestFurtherPublicKeysAreKept(t *testing.T) {
	dir := rendered(t, testCluster(t))
	both := append(read(t, dir, serviceAccountPub), read(t, rendered(t, testCluster(t)), serviceAccountPub)...)
	write(t, dir, serviceAccountPub, both)
	testutil.NoError(t, Rebuild(t.Context(), dir, testCluster(t), noon()))
	if got := read(t, dir, serviceAccountPub); !bytes.Equal(got, both) {
		t.Errorf("got %s", got)
	}
}
