package preflight

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"testing"
	"time"

	"google.golang.org/grpc"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/linux"
)

const (
	containerdSocket = "/run/containerd/containerd.sock"
	tcpHeader        = "sl local_address rem_address st tx_queue rx_queue tr tm->when retrnsmt uid timeout inode\n"
)

// fakeHost is a healthy host in a temporary directory, for a test to spoil.
type fakeHost struct {
	machine
	t       *testing.T
	cluster config.Cluster
	role    Role
	found   config.Host
	ca      []byte
	env     map[string]string
	held    []netip.Addr
	table   []linux.Route
	volumes map[string]fsutil.Volume
	// runtimes are by socket. A nil one answers, but serves no CRI.
	runtimes map[string]*fakeRuntime
}

func newHost(t *testing.T) *fakeHost {
	address := netip.MustParseAddr("192.0.2.10")
	h := &fakeHost{
		t: t, found: config.Host{Name: "Node-1", IPv4: address}, held: []netip.Addr{address},
		env: map[string]string{}, volumes: map[string]fsutil.Volume{},
		runtimes: map[string]*fakeRuntime{containerdSocket: {driver: new(runtimeapi.CgroupDriver_SYSTEMD)}},
	}
	// A socket's path must be short, and t.TempDir's holds the test's name.
	root, err := os.MkdirTemp("", "host")
	h.must(err)
	t.Cleanup(func() { _ = os.RemoveAll(root) })
	h.machine = machine{
		Node:        nodestate.Node{Root: root},
		getenv:      func(name string) string { return h.env[name] },
		now:         func() time.Time { return time.Date(2026, 6, 1, 12, 0, 0, 0, time.UTC) },
		findProgram: func(name string) (string, error) { return name, nil },
		checkKernel: func(context.Context) error { return nil },
		addresses:   func() ([]netip.Addr, error) { return h.held, nil },
		routes:      func() ([]linux.Route, error) { return h.table, nil },
		lookupHost:  func(context.Context, string) ([]string, error) { return nil, &net.DNSError{IsNotFound: true} },
		volume: func(path string) (fsutil.Volume, error) {
			if v, ok := h.volumes[path[len(root):]]; ok {
				return v, nil
			}
			return fsutil.Volume{Free: 50 << 30, Size: 100 << 30}, nil
		},
		canInstallPackages: func() bool { return false },
		droppingTables:     func() []string { return nil },
		isOnLink:           func(netip.Addr) bool { return true },
		ping:               func(context.Context, netip.Addr) error { return context.DeadlineExceeded },
	}
	h.route("0.0.0.0/0", "eth0")
	h.write("/run/systemd/system/unit", "")
	h.write("/sys/fs/cgroup/cgroup.controllers", "cpuset cpu io memory pids\n")
	h.write("/proc/meminfo", "MemTotal:        4000000 kB\n")
	h.write("/proc/swaps", "Filename Type Size Used Priority\n")
	h.write("/proc/net/tcp", tcpHeader)
	h.write("/etc/resolv.conf", "nameserver 192.0.2.53\n")
	return h
}

func (h *fakeHost) must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

func (h *fakeHost) write(path, content string) {
	h.must(os.MkdirAll(filepath.Dir(h.Path(path)), 0o755))
	h.must(os.WriteFile(h.Path(path), []byte(content), 0o644))
}

func (h *fakeHost) delete(path string) { h.must(os.RemoveAll(h.Path(path))) }

func (h *fakeHost) route(to, device string) {
	h.table = append(h.table, linux.Route{To: netip.MustParsePrefix(to), Device: device})
}

// listen takes an address as /proc/net/tcp spells it.
func (h *fakeHost) listen(address string) {
	socket := "0: " + address + " 00000000:0000 0A 00000000:00000000 00:00000000 00000000 0 0 77 1 0 100 0 0 10 0\n"
	h.write("/proc/net/tcp", h.readFile("/proc/net/tcp")+socket)
}

// newCA is valid for a year, from so long after the host's now.
func (h *fakeHost) newCA(after time.Duration) []byte {
	public, private, err := ed25519.GenerateKey(nil)
	h.must(err)
	template := &x509.Certificate{NotBefore: h.now().Add(after), NotAfter: h.now().Add(after).AddDate(1, 0, 0)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	h.must(err)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

func (h *fakeHost) report() Report {
	for socket, runtime := range h.runtimes {
		h.must(os.MkdirAll(filepath.Dir(h.Path(socket)), 0o755))
		listener, err := new(net.ListenConfig).Listen(h.t.Context(), "unix", h.Path(socket))
		h.must(err)
		server := grpc.NewServer()
		if runtime != nil {
			runtimeapi.RegisterRuntimeServiceServer(server, runtime)
		}
		go func() { _ = server.Serve(listener) }()
		h.t.Cleanup(server.Stop)
	}
	h.cluster.Default(h.found)
	return h.runChecks(h.t.Context(), h.cluster, h.role, h.ca)
}

type fakeRuntime struct {
	runtimeapi.UnimplementedRuntimeServiceServer
	driver *runtimeapi.CgroupDriver
	config string
}

func (*fakeRuntime) Version(context.Context, *runtimeapi.VersionRequest) (*runtimeapi.VersionResponse, error) {
	return &runtimeapi.VersionResponse{RuntimeName: "fake"}, nil
}

func (r *fakeRuntime) Status(context.Context, *runtimeapi.StatusRequest) (*runtimeapi.StatusResponse, error) {
	return &runtimeapi.StatusResponse{Info: map[string]string{"config": r.config}}, nil
}

func (r *fakeRuntime) RuntimeConfig(
	ctx context.Context, request *runtimeapi.RuntimeConfigRequest,
) (*runtimeapi.RuntimeConfigResponse, error) {
	if r.driver == nil {
		return r.UnimplementedRuntimeServiceServer.RuntimeConfig(ctx, request)
	}
	return &runtimeapi.RuntimeConfigResponse{Linux: &runtimeapi.LinuxRuntimeConfiguration{CgroupDriver: *r.driver}}, nil
}
