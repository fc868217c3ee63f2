package bundle

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"google.golang.org/grpc"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/artifact/store"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestProgramsAreInstalledOnlyWhereMissingAndWhole(t *testing.T) {
	data, dir, kubelets := small(t), t.TempDir(), store.New(statefile.Dir{t.TempDir()})
	b, err := opened(t, data)
	testutil.NoError(t, err)
	testutil.NoError(t, os.WriteFile(filepath.Join(dir, "bridge"), []byte("own"), 0o600))

	testutil.NoError(t, os.WriteFile(b.Path, bytes.Repeat([]byte("x"), len(data)), 0o600))
	wantError(t, b.installPlugins(dir), "cni/host-local does not match")
	wantError(t, b.StoreKubelet(kubelets), "kubelet does not match")
	testutil.NoError(t, b.installPlugins(""))

	testutil.NoError(t, os.WriteFile(b.Path, data, 0o600))
	testutil.NoError(t, b.installPlugins(dir))
	testutil.NoError(t, b.StoreKubelet(kubelets))
	for name, want := range map[string]string{"bridge": "own", "host-local": "host-local"} {
		if got, _ := os.ReadFile(filepath.Join(dir, name)); string(got) != want {
			t.Errorf("%s holds %q", name, got)
		}
	}
	testutil.NoError(t, kubelets.Prune(nil))
	_, err = kubelets.Path(b.KubeletSHA256)
	testutil.NoError(t, err)
}

func TestAStoredBundleOutlivesItsOriginalFile(t *testing.T) {
	b, err := opened(t, small(t))
	testutil.NoError(t, err)
	dir, file := filepath.Join(t.TempDir(), "bundles"), b.Path
	b.Path += ".link"
	testutil.NoError(t, os.Symlink(filepath.Base(file), b.Path))
	testutil.NoError(t, b.linkOrCopyInto(dir))
	testutil.NoError(t, b.linkOrCopyInto(dir))
	testutil.NoError(t, os.Remove(file))
	digest, err := DigestOf(t.Context(), filepath.Join(dir, b.Digest))
	if kept, _ := os.ReadDir(dir); digest != b.Digest || len(kept) != 1 {
		t.Errorf("%v, with %v", err, kept)
	}
}

func TestAWorkerGetsNoControlPlaneImage(t *testing.T) {
	b, err := opened(t, small(t, func(d *draft) {
		for _, name := range []string{
			"registry.k8s.io/etcd:3", "registry.k8s.io/kube-scheduler:v1", "registry.k8s.io/kube-proxy:v1", "docker.io/library/etcd:3",
		} {
			d.putImage(name, "amd64")
		}
	}))
	testutil.NoError(t, err)
	worker := b.ForWorker()
	want := []string{"registry.k8s.io/pause:3.10.1", "registry.k8s.io/kube-proxy:v1", "docker.io/library/etcd:3"}
	if !slices.Equal(worker.Images, want) || len(b.Images) != 5 || !worker.HasImage("etcd:3") {
		t.Errorf("%v of %v", worker.Images, b.Images)
	}
}

func TestAnotherVersionOrArchitectureIsRefused(t *testing.T) {
	b := &Bundle{KubernetesVersion: "1.34.3", Arch: "s390x"}
	testutil.NoError(t, b.CheckVersion("v1.34.3"))
	wantError(t, b.CheckVersion("1.34.0"), "is for Kubernetes 1.34.3, not 1.34.0")
	wantError(t, b.Install(t.Context(), nodestate.Node{Root: t.TempDir()}, "", ""), "is for s390x")
}

// fakeRuntime has images by their names, and answers nothing else but who it is.
type fakeRuntime struct {
	runtimeapi.RuntimeServiceClient
	runtimeapi.ImageServiceClient
	name, version, sandbox string
	ids                    map[string]string
}

func (f fakeRuntime) Version(context.Context, *runtimeapi.VersionRequest, ...grpc.CallOption) (*runtimeapi.VersionResponse, error) {
	return &runtimeapi.VersionResponse{RuntimeName: f.name, RuntimeVersion: f.version}, nil
}

func (f fakeRuntime) Status(context.Context, *runtimeapi.StatusRequest, ...grpc.CallOption) (*runtimeapi.StatusResponse, error) {
	return &runtimeapi.StatusResponse{Info: map[string]string{"config": `{"sandboxImage":"` + f.sandbox + `"}`}}, nil
}

func (f fakeRuntime) ImageStatus(
	_ context.Context, r *runtimeapi.ImageStatusRequest, _ ...grpc.CallOption,
) (*runtimeapi.ImageStatusResponse, error) {
	if id, ok := f.ids[r.GetImage().GetImage()]; ok {
		return &runtimeapi.ImageStatusResponse{Image: &runtimeapi.Image{Id: id}}, nil
	}
	return &runtimeapi.ImageStatusResponse{}, nil
}

func TestCheckRuntimeRefusesARuntimeThatWouldNeedARegistry(t *testing.T) {
	const pause, old, etcd = "registry.k8s.io/pause:3.10.1", "registry.k8s.io/pause:3.6", "mirror.test/etcd:3"
	b, err := opened(t, small(t))
	testutil.NoError(t, err)
	for name, c := range map[string]struct {
		runtime fakeRuntime
		needs   string
		refusal string
	}{
		"all is there":              {fakeRuntime{name: "containerd", version: "v2.2.10"}, pause, ""},
		"another repository":        {fakeRuntime{name: "containerd"}, etcd, "does not hold " + etcd},
		"the runtime has it":        {fakeRuntime{name: "containerd", ids: map[string]string{etcd: "1"}}, etcd, ""},
		"another sandbox image":     {fakeRuntime{name: "containerd", sandbox: old}, pause, "set its sandbox image to " + pause},
		"which the runtime has":     {fakeRuntime{name: "containerd", sandbox: old, ids: map[string]string{old: "1"}}, pause, ""},
		"nothing is guessed":        {fakeRuntime{name: "containerd", version: "2.1.4"}, pause, ""},
		"another runtime":           {fakeRuntime{name: "cri-o", ids: map[string]string{pause: "1"}}, pause, "runtime is cri-o"},
		"which has been given them": {fakeRuntime{name: "cri-o", ids: map[string]string{pause: b.contents[pause].Config.Digest.Hex}}, pause, ""},
	} {
		t.Run(name, func(t *testing.T) {
			client := &cri.Client{Runtime: c.runtime, Images: c.runtime}
			err := b.CheckRuntime(t.Context(), client, []string{c.needs}, "mirror.test")
			if c.refusal == "" {
				testutil.NoError(t, err)
			} else {
				wantError(t, err, c.refusal)
			}
			if c.runtime.name != "containerd" && (b.loadImages(t.Context(), client) == nil) != (err == nil) {
				t.Error("the check and the import disagree")
			}
		})
	}
}

// sandboxRuntime has pods, and cannot start another.
type sandboxRuntime struct {
	runtimeapi.RuntimeServiceClient
	pods []*runtimeapi.PodSandbox
}

func (r sandboxRuntime) ListPodSandbox(
	context.Context, *runtimeapi.ListPodSandboxRequest, ...grpc.CallOption,
) (*runtimeapi.ListPodSandboxResponse, error) {
	return &runtimeapi.ListPodSandboxResponse{Items: r.pods}, nil
}

func (sandboxRuntime) RunPodSandbox(
	context.Context, *runtimeapi.RunPodSandboxRequest, ...grpc.CallOption,
) (*runtimeapi.RunPodSandboxResponse, error) {
	return nil, errors.New(`failed to get sandbox image "registry.k8s.io/pause:3.10.2"`)
}

func TestCheckSandboxFindsAMissingSandboxImage(t *testing.T) {
	b, err := opened(t, small(t))
	testutil.NoError(t, err)
	err = b.CheckSandbox(t.Context(), &cri.Client{Runtime: sandboxRuntime{}}, false)
	wantError(t, err, "pause:3.10.2")
	wantError(t, err, "set its sandbox image to registry.k8s.io/pause:3.10.1")
	testutil.NoError(t, b.CheckSandbox(t.Context(), &cri.Client{Runtime: sandboxRuntime{pods: []*runtimeapi.PodSandbox{{}}}}, false))
}
