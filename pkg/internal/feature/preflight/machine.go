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
	"github.com/bootlet/bootlet/pkg/internal/system/nft"
	"github.com/bootlet/bootlet/pkg/internal/system/podnet"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/linux"
)

// machine is the checks' access to the host. Tests replace its functions.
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

	canInstallPackages func() bool
	droppingTables     func() []string
	isOnLink           func(netip.Addr) bool
	ping               func(context.Context, netip.Addr) error
}

func newMachine(node nodestate.Node) machine {
	return machine{
		Node: node, getenv: os.Getenv, now: time.Now, findProgram: host.FindProgram, checkKernel: host.CheckKernel,
		addresses: linux.Addresses, routes: linux.Routes, lookupHost: net.DefaultResolver.LookupHost, volume: fsutil.VolumeOf,
		canInstallPackages: host.CanInstallPackages, droppingTables: nft.DroppingTables, isOnLink: linux.IsOnLink, ping: podnet.Ping,
	}
}

func (m machine) exists(path string) bool { return fsutil.TargetExists(m.Path(path)) }

// readFile returns a file's content, or "" if it cannot be read.
func (m machine) readFile(path string) string {
	content, _ := os.ReadFile(m.Path(path))
	return string(content)
}

// listDir returns the names in a directory, or none if it cannot be read.
func (m machine) listDir(dir string) []string {
	entries, _ := os.ReadDir(m.Path(dir))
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
