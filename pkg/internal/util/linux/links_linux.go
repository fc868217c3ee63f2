package linux

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"syscall"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// LinkOf returns the link on which an address is a neighbour. It fails for an address that is behind a router, or has no route.
func LinkOf(address netip.Addr) (*net.Interface, error) {
	index, err := neighborLinkIndex(address)
	if err != nil {
		return nil, err
	}
	return net.InterfaceByIndex(index)
}

// IsOnLink reports whether LinkOf would succeed.
func IsOnLink(address netip.Addr) bool {
	_, err := neighborLinkIndex(address)
	return err == nil
}

func neighborLinkIndex(address netip.Addr) (int, error) {
	routes, err := netlink.RouteGet(address.AsSlice())
	if err != nil || len(routes) == 0 || routes[0].Gw != nil || routes[0].Via != nil {
		return 0, fmt.Errorf("%s is on no link of this host", address)
	}
	if routes[0].Type != unix.RTN_LOCAL {
		return routes[0].LinkIndex, nil
	}
	// The route to an address that this host holds itself leads to loopback.
	held, err := netlink.AddrList(nil, netlink.FAMILY_ALL)
	if i := slices.IndexFunc(held, func(a netlink.Addr) bool { return a.IP.Equal(address.AsSlice()) }); i >= 0 {
		return held[i].LinkIndex, nil
	}
	return routes[0].LinkIndex, err
}

// BindToLinkOf returns a net.ListenConfig's Control that makes a socket use only the link of a neighbour.
func BindToLinkOf(neighbor netip.Addr) func(network, address string, conn syscall.RawConn) error {
	return func(_, _ string, conn syscall.RawConn) error {
		link, err := LinkOf(neighbor)
		if err != nil {
			return err
		}
		controlErr := conn.Control(func(fd uintptr) { err = unix.BindToDevice(int(fd), link.Name) })
		return cmp.Or(controlErr, err)
	}
}
