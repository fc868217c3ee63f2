package preflight

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/bootlet/bootlet/pkg/internal/host"
)

// machine is all that the checks can see of a host.
type machine struct {
	root        string
	getenv      func(name string) string
	now         func() time.Time
	findProgram func(name string) (string, error)
	checkKernel func(context.Context) error
	addresses   func() ([]netip.Addr, error)
	routes      func() ([]route, error)
	lookupHost  func(ctx context.Context, name string) ([]string, error)
	volume      func(path string) (volume, error)
}

type route struct {
	to     netip.Prefix
	via    netip.Addr
	device string
}

// volume is the filesystem on which a path is, or would be made.
type volume struct {
	free, size       uint64
	readOnly, noExec bool
}

func thisMachine() machine {
	return machine{
		root: "/", getenv: os.Getenv, now: time.Now, findProgram: host.FindProgram, checkKernel: host.CheckKernel,
		addresses: listAddresses, routes: listRoutes, lookupHost: net.DefaultResolver.LookupHost, volume: volumeOf,
	}
}

func (m machine) path(path string) string { return filepath.Join(m.root, path) }

func (m machine) exists(path string) bool {
	_, err := os.Stat(m.path(path))
	return err == nil
}

func (m machine) read(path string) string {
	content, _ := os.ReadFile(m.path(path)) // what cannot be read says nothing
	return string(content)
}

func (m machine) list(dir string) []string {
	entries, _ := os.ReadDir(m.path(dir)) // as in read
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names
}

func listAddresses() ([]netip.Addr, error) {
	held, err := net.InterfaceAddrs()
	var addresses []netip.Addr
	for _, address := range held {
		if network, ok := address.(*net.IPNet); ok {
			addresses = append(addresses, toAddr(network.IP))
		}
	}
	return addresses, err
}

func listRoutes() ([]route, error) {
	held, err := netlink.RouteList(nil, netlink.FAMILY_ALL)
	if err != nil && !errors.Is(err, netlink.ErrDumpInterrupted) {
		return nil, err
	}
	links, err := net.Interfaces()
	devices := map[int]string{}
	for _, link := range links {
		devices[link.Index] = link.Name
	}
	var routes []route
	for _, r := range held {
		if r.Dst != nil && r.Type == unix.RTN_UNICAST {
			bits, _ := r.Dst.Mask.Size()
			routes = append(routes, route{netip.PrefixFrom(toAddr(r.Dst.IP), bits), toAddr(r.Gw), devices[r.LinkIndex]})
		}
	}
	return routes, err
}

func toAddr(ip net.IP) netip.Addr {
	address, _ := netip.AddrFromSlice(ip)
	return address.Unmap()
}

func volumeOf(path string) (volume, error) {
	var stat unix.Statfs_t
	err := unix.Statfs(path, &stat)
	if errors.Is(err, unix.ENOENT) && filepath.Dir(path) != path {
		return volumeOf(filepath.Dir(path))
	}
	block := uint64(stat.Bsize)
	return volume{
		free: stat.Bavail * block, size: stat.Blocks * block,
		readOnly: stat.Flags&unix.ST_RDONLY != 0, noExec: stat.Flags&unix.ST_NOEXEC != 0,
	}, err
}
