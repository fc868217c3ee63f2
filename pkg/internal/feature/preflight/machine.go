package preflight

import (
	"context"
	"net"
	"net/netip"
	"os"
	"time"

	"github.com/prometheus/procfs"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/system/host"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/linux"
)

// machine is all that the checks can see of a host.
type machine struct {
	nodestate.Node
	getenv      func(name string) string
	now         func() time.Time
	findProgram func(name string) (string, error)
	checkKernel func(context.Context) error
	addresses   func() ([]netip.Addr, error)
	routes      func() ([]linux.Route, error)
	lookupHost  func(ctx context.Context, name string) ([]string, error)
	volume      func(path string) (fsutil.Volume, error)
}

func newMachine(node nodestate.Node) machine {
	return machine{
		Node: node, getenv: os.Getenv, now: time.Now, findProgram: host.FindProgram, checkKernel: host.CheckKernel,
		addresses: listAddresses, routes: linux.Routes, lookupHost: net.DefaultResolver.LookupHost, volume: fsutil.VolumeOf,
	}
}

func (m machine) exists(path string) bool { return fsutil.Reachable(m.Path(path)) }

func (m machine) read(path string) string {
	content, _ := os.ReadFile(m.Path(path)) // what cannot be read says nothing
	return string(content)
}

func (m machine) list(dir string) []string {
	entries, _ := os.ReadDir(m.Path(dir)) // as in read
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names
}

// readProc calls read on the machine's /proc.
func readProc[T any](m machine, read func(procfs.FS) (T, error)) (none T, err error) {
	proc, err := procfs.NewFS(m.Path("/proc"))
	if err != nil {
		return none, err
	}
	return read(proc)
}

func listAddresses() ([]netip.Addr, error) {
	held, err := net.InterfaceAddrs()
	var addresses []netip.Addr
	for _, address := range held {
		if network, ok := address.(*net.IPNet); ok {
			ip, _ := netip.AddrFromSlice(network.IP)
			addresses = append(addresses, ip.Unmap())
		}
	}
	return addresses, err
}
