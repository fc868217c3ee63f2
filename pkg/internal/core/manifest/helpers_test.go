package manifest

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/system/apply"
	"github.com/bootlet/bootlet/pkg/internal/util/cmdline"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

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

func mounts(container corev1.Container, path string, readOnly bool) bool {
	return slices.ContainsFunc(container.VolumeMounts, func(m corev1.VolumeMount) bool {
		return m.MountPath == path && m.ReadOnly == readOnly
	})
}

func withoutAddons(c *config.Cluster) { c.CoreDNS.Disabled, c.KubeProxy.Disabled = true, true }

// wantFlags looks at the command as the process gets it, after the kubelet's expansion.
func wantFlags(t *testing.T, pod corev1.PodSpec, flags ...string) {
	t.Helper()
	container, env := pod.Containers[0], map[string]string{}
	for _, variable := range container.Env {
		env[variable.Name] = variable.Value
	}
	var argv []string
	for _, arg := range slices.Concat(container.Command, container.Args) {
		argv = append(argv, cmdline.Expand(arg, env))
	}
	for _, flag := range flags {
		if !slices.Contains(argv, flag) {
			t.Errorf("no %q in %q", flag, argv)
		}
	}
}

// renderFiles returns the text of each of a cluster's manifests, by its path.
func renderFiles(t *testing.T, c config.Cluster) map[string]string {
	t.Helper()
	files, err := Files(c, []byte("ca"))
	testutil.NoError(t, err)
	texts := map[string]string{}
	for _, file := range files {
		texts[file.Path] = string(file.Data)
	}
	return texts
}

// objects parses the files of manifests/ as start does, which refuses unknown fields.
func objects(t *testing.T, files map[string]string) (all []apply.Object) {
	t.Helper()
	for path, text := range files {
		if strings.HasPrefix(path, ManifestsDir+"/") {
			parsed, err := apply.Parse(path, []byte(text))
			testutil.NoError(t, err)
			all = append(all, parsed...)
		}
	}
	return all
}

func staticPod(t *testing.T, files map[string]string, name string) (pod corev1.Pod) {
	t.Helper()
	testutil.NoError(t, yaml.UnmarshalStrict([]byte(files[BootstrapDir+"/"+name+".yaml"]), &pod))
	return pod
}
