package cli

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/feature/assetdir"
)

const otherNode = "--node-name cp-1 --node-address 192.0.2.10 "

// freshAssetDir names a directory that does not exist yet, and clears the variables that would reach it.
func freshAssetDir(t *testing.T) string {
	t.Helper()
	for _, name := range []string{"KUBERNETES_VERSION", "IMAGE_REPOSITORY", "RELEASE_URL", "CNI_RELEASE_URL"} {
		t.Setenv("BOOTLET_"+name, "")
	}
	return filepath.Join(t.TempDir(), "assets")
}

func tryRender(t *testing.T, dir, args string) (string, error) {
	t.Helper()
	var out strings.Builder
	cmd := newRender()
	cmd.SilenceErrors, cmd.SilenceUsage = true, true
	cmd.SetOut(&out)
	cmd.SetArgs(append([]string{"--asset-dir", dir}, strings.Fields(args)...))
	err := cmd.ExecuteContext(t.Context())
	return out.String(), err
}

func renderedCluster(t *testing.T, dir, args string) config.Cluster {
	t.Helper()
	if _, err := tryRender(t, dir, args); err != nil {
		t.Fatal(err)
	}
	assets, err := assetdir.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	return assets.Cluster
}

func TestFlagsOverrideTheFileWhichOverridesVariables(t *testing.T) {
	dir := freshAssetDir(t)
	t.Setenv("BOOTLET_KUBERNETES_VERSION", "v1.33.4")
	t.Setenv("BOOTLET_CNI_RELEASE_URL", "https://variable.example/cni")
	t.Setenv("BOOTLET_RELEASE_URL", "https://variable.example")
	t.Setenv("BOOTLET_IMAGE_REPOSITORY", "variable.example")
	file := filepath.Join(t.TempDir(), "cluster.yaml")
	text := "apiVersion: bootlet.io/v1alpha1\nkind: Cluster\nreleaseURL: https://file.example\nimageRepository: file.example\n"
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	c := renderedCluster(t, dir, otherNode+"--image-repository flag.example --config "+file)
	got := []string{c.KubernetesVersion, c.CNIReleaseURL, c.ReleaseURL, c.ImageRepository}
	if want := []string{"1.33.4", "https://variable.example/cni", "https://file.example", "flag.example"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestFlagsThatHoldSeveralValues(t *testing.T) {
	c := renderedCluster(t, freshAssetDir(t), otherNode+
		"--node-label a=b,c --node-taint k=v:NoSchedule --node-taint j:NoExecute --disable coredns,kube-proxy "+
		"--apiserver-arg --runtime-config=a=true,b=false")
	want := config.Node{
		Name: "cp-1", Addresses: []string{"192.0.2.10"}, Labels: map[string]string{"a": "b", "c": ""},
		Taints: []corev1.Taint{{Key: "k", Value: "v", Effect: "NoSchedule"}, {Key: "j", Effect: "NoExecute"}},
	}
	if !reflect.DeepEqual(c.Node, want) || !c.CoreDNS.Disabled || !c.KubeProxy.Disabled || c.PodNetwork.Disabled ||
		!slices.Equal(c.APIServer.ExtraArgs, []string{"--runtime-config=a=true,b=false"}) {
		t.Errorf("got %+v", c)
	}
}

func TestABareRenderKeepsTheClusterAndRepairsItsFiles(t *testing.T) {
	dir := freshAssetDir(t)
	first := renderedCluster(t, dir, otherNode+"--cluster-name prod")
	t.Setenv("BOOTLET_KUBERNETES_VERSION", "1.32.3")
	if out, err := tryRender(t, dir, "--dry-run"); err != nil || !strings.Contains(out, "no file would be written") {
		t.Errorf("got %q, %v", out, err)
	}
	if err := os.Remove(filepath.Join(dir, assetdir.AuthDir, "admin.conf")); err != nil {
		t.Fatal(err)
	}
	if second := renderedCluster(t, dir, ""); !reflect.DeepEqual(first, second) {
		t.Errorf("got %+v, want %+v", second, first)
	}
}

func TestDryRunsAndMistakesWriteNothing(t *testing.T) {
	dir := freshAssetDir(t)
	if out, err := tryRender(t, dir, otherNode+"--dry-run"); err != nil || !strings.Contains(out, "tls/ca.key") {
		t.Errorf("got %q, %v", out, err)
	}
	for args, want := range map[string]string{
		"--pod-cidr 10.96.0.0/16": "--pod-cidr: network.podCIDRs: 10.96.0.0/16 overlaps",
		"--node-taint k":          `--node-taint: node.taints[0]: "" is not an effect`,
		"--disable dns":           `"dns" cannot be left out`,
		"--config=":               "--config is empty",
	} {
		if _, err := tryRender(t, dir, otherNode+args); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", args, err, want)
		}
	}
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the asset directory was made: %v", err)
	}
}

func TestARenderedVersionIsTheDefault(t *testing.T) {
	t.Setenv("BOOTLET_KUBERNETES_VERSION", "")
	base := []string{"render", "--asset-dir", t.TempDir(), "--node-name", "a", "--node-address", "192.0.2.10"}
	for _, args := range [][]string{append(slices.Clone(base), "--kubernetes-version", "1.33.4"), base} {
		if status, out, errOut := runLine(t, args...); status != exitDone || !strings.Contains(out, "Kubernetes 1.33.4") {
			t.Errorf("%q: status %d: %s%s", args, status, out, errOut)
		}
	}
}
