package assetdir

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
	"github.com/bootlet/bootlet/pkg/internal/system/apply"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func noon() time.Time { return time.Date(2030, 5, 1, 12, 0, 0, 123456789, time.UTC) }

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("want an error with %q, got %v", part, err)
		}
	}
}

func testCluster(t *testing.T, edits ...func(*config.Cluster)) config.Cluster {
	t.Helper()
	c := config.Cluster{Node: config.Node{Name: "node-1", Addresses: []string{"192.0.2.10"}}}
	for _, edit := range edits {
		edit(&c)
	}
	c.Default(config.Host{})
	testutil.NoError(t, c.Validate())
	return c
}

func rendered(t *testing.T, c config.Cluster) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "assets")
	testutil.NoError(t, Render(t.Context(), dir, c, noon()))
	return dir
}

func read(t *testing.T, dir, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, path))
	testutil.NoError(t, err)
	return data
}

func write(t *testing.T, dir, path string, data []byte) {
	t.Helper()
	testutil.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, path)), 0o700))
	testutil.NoError(t, os.WriteFile(filepath.Join(dir, path), data, 0o600))
}

// contents maps each file's relative path to its text.
func contents(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	testutil.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[path] = string(read(t, dir, path))
		}
		return err
	}))
	return files
}

// objects reads manifests/ as start does, which refuses unknown fields.
func objects(t *testing.T, dir string) []apply.Object {
	t.Helper()
	loaded, err := apply.Load(filepath.Join(dir, manifest.ManifestsDir))
	testutil.NoError(t, err)
	return loaded
}

func find[T any](t *testing.T, all []apply.Object, kind, name string) (typed T) {
	t.Helper()
	for _, object := range all {
		if object.GetKind() == kind && object.GetName() == name {
			testutil.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &typed))
			return typed
		}
	}
	t.Fatalf("no %s %s", kind, name)
	return typed
}

func staticPod(t *testing.T, dir, name string) (pod corev1.Pod) {
	t.Helper()
	testutil.NoError(t, yaml.UnmarshalStrict(read(t, dir, manifest.BootstrapDir+"/"+name+".yaml"), &pod))
	return pod
}

func mounts(container corev1.Container, path string, readOnly bool) bool {
	return slices.ContainsFunc(container.VolumeMounts, func(m corev1.VolumeMount) bool {
		return m.MountPath == path && m.ReadOnly == readOnly
	})
}
