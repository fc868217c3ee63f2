package assetdir

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func withoutAddons(c *config.Cluster) { c.CoreDNS.Disabled, c.KubeProxy.Disabled = true, true }

func changed(before, after map[string]string) []string {
	var paths []string
	for path, text := range after {
		if before[path] != text {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}

func TestPlanNamesWhatRenderWrites(t *testing.T) {
	dir, c := filepath.Join(t.TempDir(), "assets"), testCluster(t)
	planned, err := Plan(dir, c, noon())
	testutil.NoError(t, err)
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("Plan made the directory: %v", err)
	}
	testutil.NoError(t, Render(t.Context(), dir, c, noon()))
	slices.Sort(planned)
	if written := changed(nil, contents(t, dir)); !slices.Equal(planned, written) {
		t.Errorf("planned %v, wrote %v", planned, written)
	}
}

func TestRenderingAgainChangesNothing(t *testing.T) {
	dir := rendered(t, testCluster(t, func(c *config.Cluster) {
		c.ExtraSANs = []string{"API.example.com", "2001:DB8:0::1", "node-1"}
		c.KubeProxy.Config = []byte(`{ "mode": "nftables" }`)
	}))
	before := contents(t, dir)
	assets, err := Open(dir)
	testutil.NoError(t, err)
	later := noon().Add(30 * 24 * time.Hour)
	if planned, err := Plan(dir, assets.Cluster, later); err != nil || len(planned) > 0 {
		t.Errorf("planned %v, %v", planned, err)
	}
	testutil.NoError(t, Render(t.Context(), dir, assets.Cluster, later))
	if after := contents(t, dir); !maps.Equal(before, after) {
		t.Errorf("changed %v", changed(before, after))
	}
}

func TestANewSANChangesOneCertificate(t *testing.T) {
	dir := rendered(t, testCluster(t))
	before := contents(t, dir)
	withExtraSAN := testCluster(t, func(c *config.Cluster) { c.ExtraSANs = []string{"api.example.com"} })
	testutil.NoError(t, Render(t.Context(), dir, withExtraSAN, noon()))
	want := []string{"manifests/bootlet-controller.yaml", "manifests/settings.yaml", stateFileName, "tls/apiserver.crt"}
	if got := changed(before, contents(t, dir)); !slices.Equal(got, want) {
		t.Errorf("changed %v", got)
	}
}

func TestKilledAfterAnyStep(t *testing.T) {
	first := testCluster(t)
	second := testCluster(t, withoutAddons, func(c *config.Cluster) { c.Node.Name = "node-2" })
	want := slices.Sorted(maps.Keys(contents(t, rendered(t, second))))
	for done := 0; ; done++ {
		dir := t.TempDir()
		p, err := newPlan(dir, first, noon(), userOwned)
		testutil.NoError(t, err)
		steps := p.steps()
		if done == len(steps) {
			return
		}
		for _, step := range steps[:done] {
			testutil.NoError(t, step())
		}
		if _, err := Open(dir); !errors.Is(err, fs.ErrNotExist) {
			t.Fatalf("after %d steps, Open says %v", done, err)
		}
		left := contents(t, dir)
		write(t, dir, "tls/.ca.key5577006791947779410", []byte("half a key"))

		testutil.NoError(t, Render(t.Context(), dir, second, noon()))
		_, err = Open(dir)
		testutil.NoError(t, err)
		after := contents(t, dir)
		if got := slices.Sorted(maps.Keys(after)); !slices.Equal(got, want) {
			t.Fatalf("after %d steps, the next render leaves %v", done, got)
		}
		for path, text := range left {
			if (strings.HasSuffix(path, ".key") || strings.HasSuffix(path, "ca.crt") || path == encryptionConfig) && after[path] != text {
				t.Errorf("after %d steps, %s was replaced", done, path)
			}
		}
	}
}

func TestRendersAtOnceAgreeOnTheKeys(t *testing.T) {
	dir, c := t.TempDir(), testCluster(t)
	errs := make([]error, 4)
	var running sync.WaitGroup
	for i := range errs {
		running.Go(func() { errs[i] = Render(t.Context(), dir, c, noon()) })
	}
	running.Wait()
	_, err := Open(dir)
	testutil.NoError(t, errors.Join(append(errs, err)...))
}

func TestUsersFilesStay(t *testing.T) {
	dir := rendered(t, testCluster(t))
	own := []string{
		"cluster.yaml", "manifests/mine.yaml", "manifests/coredns.yaml", "tls/oidc.crt", "tls/.notes", "bootstrap-manifests/vip.yaml",
	}
	for _, path := range own {
		write(t, dir, path, []byte("# mine\n"))
	}
	testutil.NoError(t, Render(t.Context(), dir, testCluster(t, withoutAddons), noon()))
	wantError(t, Render(t.Context(), dir, testCluster(t), noon()), "coredns.yaml is not bootlet's")

	files := contents(t, dir)
	for _, path := range own {
		if files[path] != "# mine\n" {
			t.Errorf("%s holds %q", path, files[path])
		}
	}
	if _, ok := files["manifests/kube-proxy.yaml"]; ok {
		t.Error("an add-on that is off keeps its file")
	}
}

func TestModes(t *testing.T) {
	dir := rendered(t, testCluster(t))
	testutil.NoError(t, os.Chmod(filepath.Join(dir, "tls/ca.key"), 0o666))
	testutil.NoError(t, Render(t.Context(), dir, testCluster(t), noon()))
	want := map[string]fs.FileMode{TLSDir: 0o700, AuthDir: 0o700}
	for path := range contents(t, dir) {
		want[path] = 0o600
		if ext := filepath.Ext(path); ext == ".crt" || ext == ".pub" {
			want[path] = 0o644
		}
	}
	for path, mode := range want {
		info, err := os.Stat(filepath.Join(dir, path))
		testutil.NoError(t, err)
		if info.Mode().Perm() != mode {
			t.Errorf("%s has mode %s", path, info.Mode())
		}
	}
}

func TestWindowsLineEndsKeepTheKeys(t *testing.T) {
	dir := rendered(t, testCluster(t))
	before := contents(t, dir)
	for path, text := range before {
		if path != stateFileName {
			write(t, dir, path, append([]byte("\ufeff"), bytes.ReplaceAll([]byte(text), []byte("\n"), []byte("\r\n"))...))
		}
	}
	testutil.NoError(t, Render(t.Context(), dir, testCluster(t), noon().Add(time.Minute)))
	if got := changed(before, contents(t, dir)); len(got) > 0 {
		t.Errorf("changed %v", got)
	}
}

func TestBadInputChangesNothing(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "assets")
	err := Render(t.Context(), dir, testCluster(t, func(c *config.Cluster) {
		c.APIServer.ExtraVolumes = []config.Volume{{Name: "keys", HostPath: "/etc/kubernetes/pki/"}}
		c.Scheduler.ExtraVolumes = []config.Volume{{Name: "bootlet-bin", HostPath: "/srv"}}
		c.Etcd.External = &config.ExternalEtcd{
			Endpoints: []string{"https://etcd.example.com:2379"},
			CAFile:    dir + "/ca.crt", CertFile: dir + "/client.crt", KeyFile: dir + "/client.key",
		}
	}), noon())
	wantError(t, err, "apiServer.extraVolumes[0]", "scheduler.extraVolumes[0]", "etcd.external.caFile", "etcd.external.keyFile")
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the directory was made: %v", err)
	}
	testutil.NoError(t, os.WriteFile(dir, nil, 0o600))
	wantError(t, Render(t.Context(), dir, testCluster(t), noon()), "is not a directory")
}
