package reset

import (
	"context"
	"io/fs"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
	"google.golang.org/grpc"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

const containerdSocket = "/run/containerd/containerd.sock"

// fakeHost is a temporary directory with a pretended mount table.
type fakeHost struct {
	machine
	t       *testing.T
	mounted []string
	calls   []string
}

func newHost(t *testing.T) *fakeHost {
	h := &fakeHost{t: t}
	// A socket's path must be short, and t.TempDir's holds the test's name.
	root, err := os.MkdirTemp("", "host")
	h.must(err)
	t.Cleanup(func() { _ = os.RemoveAll(root) })
	root, err = filepath.EvalSymlinks(root)
	h.must(err)
	note := func(call string) { h.calls = append(h.calls, strings.Replace(call, root, "", 1)) }
	nothing := func(context.Context) error { return nil }
	h.machine = machine{
		Node: nodestate.Node{Root: root}, stopTrial: nothing, uninstall: nothing, removeNetwork: nothing, removeProxyRules: nothing,
		stopUnits: func(context.Context) error { note("stop units"); return nil },
		mounts: func() (mounts []*mountinfo.Info, _ error) {
			for _, point := range h.mounted {
				mounts = append(mounts, &mountinfo.Info{Mountpoint: point})
			}
			return mounts, nil
		},
		isolate: func(point string) error { note("isolate " + point); return nil },
		// What was in the mount moves to /unmounted.
		unmount: func(point string) error {
			h.mounted = slices.DeleteFunc(h.mounted, func(other string) bool { return other == point || isInside(other, point) })
			h.must(os.MkdirAll(h.Path("/unmounted"), 0o755))
			h.must(os.Rename(point, h.Path("/unmounted/"+filepath.Base(point))))
			note("unmount " + point)
			return nil
		},
		remove: func(dir *os.Root, name string) error {
			if slices.Contains(h.mounted, filepath.Join(dir.Name(), name)) {
				return unix.EBUSY
			}
			return dir.Remove(name)
		},
		kill: func(pid int) error { t.Errorf("killed %d", pid); return nil },
	}
	return h
}

// newNode is a control-plane node whose settings are damaged.
func newNode(t *testing.T) *fakeHost {
	h := newHost(t)
	h.write(nodestate.Binary, nodestate.StateDir+"/node.json", nodestate.StateCopyDir+"/node.json", nodestate.RunDir+"/kubelet.lock",
		nodestate.CAFile, nodestate.PKIDir+"/ca.key", nodestate.PKIDir+"/etcd/ca.key", nodestate.AdminKubeconfig,
		nodestate.StaticPodDir+"/etcd.yaml", nodestate.EtcdDataDir+"/member/snap/db", nodestate.KubeletClientCert, "/var/log/pods/a/0.log")
	return h
}

func (h *fakeHost) must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

func (h *fakeHost) write(paths ...string) {
	for _, path := range paths {
		h.must(os.MkdirAll(filepath.Dir(h.Path(path)), 0o755))
		h.must(os.WriteFile(h.Path(path), []byte("content"), 0o644))
	}
}

// mount pretends a mount that holds one file, data.
func (h *fakeHost) mount(point string) {
	h.write(point + "/data")
	h.mounted = append(h.mounted, h.Path(point))
}

// moveBehindLink moves dir to target, and leaves a link in its place.
func (h *fakeHost) moveBehindLink(dir, target string) {
	h.must(os.Rename(h.Path(dir), h.Path(target)))
	h.must(os.Symlink(h.Path(target), h.Path(dir)))
}

func (h *fakeHost) reset(ctx context.Context) (shown string, err error) {
	var out strings.Builder
	plan := h.survey(ctx)
	h.must(plan.WriteText(&out))
	err = plan.Run(ctx, ui.NewReporter(&out))
	return out.String(), err
}

// resetLeaves resets the host, and checks which files and links are left.
func (h *fakeHost) resetLeaves(want ...string) (shown string) {
	h.t.Helper()
	shown, err := h.reset(h.t.Context())
	h.must(err)
	slices.Sort(want)
	if !slices.Equal(h.files(), want) {
		h.t.Errorf("left %q, want %q", h.files(), want)
	}
	return shown
}

func (h *fakeHost) files() (files []string) {
	h.must(filepath.WalkDir(h.Root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files = append(files, strings.TrimPrefix(path, h.Root))
		}
		return err
	}))
	slices.Sort(files)
	return files
}

func (h *fakeHost) serve(socket string, runtime runtimeapi.RuntimeServiceServer) {
	h.must(os.MkdirAll(filepath.Dir(h.Path(socket)), 0o755))
	listener, err := new(net.ListenConfig).Listen(h.t.Context(), "unix", h.Path(socket))
	h.must(err)
	server := grpc.NewServer()
	runtimeapi.RegisterRuntimeServiceServer(server, runtime)
	go func() { _ = server.Serve(listener) }()
	h.t.Cleanup(server.Stop)
}

// fakeRuntime has a kubelet's sandboxes, and "foreign". Removing "kubelet" shows a last one that it started.
type fakeRuntime struct {
	runtimeapi.UnimplementedRuntimeServiceServer
	mu      sync.Mutex
	running map[string]bool
}

func (r *fakeRuntime) left() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Sorted(maps.Keys(r.running))
}

func (r *fakeRuntime) ListPodSandbox(context.Context, *runtimeapi.ListPodSandboxRequest) (*runtimeapi.ListPodSandboxResponse, error) {
	var list runtimeapi.ListPodSandboxResponse
	for _, id := range r.left() {
		pod := &runtimeapi.PodSandbox{Id: id, Metadata: &runtimeapi.PodSandboxMetadata{Name: id}}
		if id != "foreign" {
			pod.Labels = map[string]string{"io.kubernetes.pod.uid": id}
		}
		list.Items = append(list.Items, pod)
	}
	return &list, nil
}

func (r *fakeRuntime) StopPodSandbox(_ context.Context,
	request *runtimeapi.StopPodSandboxRequest) (*runtimeapi.StopPodSandboxResponse, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.running[request.GetPodSandboxId()] = request.GetPodSandboxId() == "stuck"
	return &runtimeapi.StopPodSandboxResponse{}, nil
}

func (r *fakeRuntime) RemovePodSandbox(_ context.Context,
	request *runtimeapi.RemovePodSandboxRequest) (*runtimeapi.RemovePodSandboxResponse, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	id := request.GetPodSandboxId()
	if r.running[id] {
		return nil, unix.EBUSY
	}
	delete(r.running, id)
	if id == "kubelet" {
		r.running["late"] = true
	}
	return &runtimeapi.RemovePodSandboxResponse{}, nil
}
