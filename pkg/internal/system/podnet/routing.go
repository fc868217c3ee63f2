package podnet

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"syscall"

	"github.com/vishvananda/netlink"
)

// routeProtocol marks bootlet's routes. No routing daemon has this number.
const routeProtocol = 176

// hop is a route as the kernel holds it.
type hop struct {
	to  netip.Prefix
	via netip.Addr
}

// planRoutes gives the routes to set and to remove, and an error for those that it leaves out.
func planRoutes(n network, config Config, have []hop) (set, remove []hop, err error) {
	var problems []error
	wanted := map[netip.Prefix]bool{}
	for _, route := range config.Routes {
		if route.Node == config.Node {
			continue
		}
		h, err := n.hopFor(route)
		if err == nil && wanted[h.to] {
			err = errors.New("another node has the same range")
		}
		if err != nil {
			problems = append(problems, fmt.Errorf("no route to node %s (%s via %s): %w", route.Node, route.CIDR, route.Via, err))
			continue
		}
		wanted[h.to] = true
		if !slices.Contains(have, h) {
			set = append(set, h)
		}
	}
	for _, h := range have {
		if config.RoutesKnown && !wanted[h.to] {
			remove = append(remove, h)
		}
	}
	return set, remove, errors.Join(problems...)
}

func (n network) hopFor(route Route) (hop, error) {
	to, rangeErr := parseRange(route.CIDR)
	via, viaErr := netip.ParseAddr(route.Via)
	holds := func(pods netip.Prefix) bool { return pods.Bits() <= to.Bits() && pods.Contains(to.Addr()) }
	switch {
	case rangeErr != nil || viaErr != nil || to.Addr().Is4() != via.Is4():
		return hop{}, errors.New("these are not a range and an address of one family")
	case !slices.ContainsFunc(n.cluster, holds):
		return hop{}, errors.New("the range is outside the cluster's pod ranges")
	case slices.ContainsFunc(n.own, to.Overlaps):
		return hop{}, errors.New("the range overlaps this node's")
	case slices.Contains(n.addresses, via):
		return hop{}, errors.New("the address is this node's")
	}
	return hop{to, via}, nil
}

func syncRoutes(ctx context.Context, n network, config Config) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	have, err := listRoutes()
	if err != nil {
		return err
	}
	set, remove, err := planRoutes(n, config, have)
	problems := []error{err}
	for _, h := range remove {
		if err := netlink.RouteDel(h.route()); err != nil && !errors.Is(err, syscall.ESRCH) {
			problems = append(problems, fmt.Errorf("remove the route to %s: %w", h.to, err))
		}
	}
	for _, h := range set {
		err := netlink.RouteReplace(h.route())
		if errors.Is(err, syscall.ENETUNREACH) || errors.Is(err, syscall.EHOSTUNREACH) {
			err = fmt.Errorf("%w: the built-in pod network needs all nodes on one link", err)
		}
		if err != nil {
			problems = append(problems, fmt.Errorf("route %s via %s: %w", h.to, h.via, err))
		}
	}
	return errors.Join(problems...)
}

func listRoutes() ([]hop, error) {
	routes, err := netlink.RouteListFiltered(netlink.FAMILY_ALL, &netlink.Route{Protocol: routeProtocol}, netlink.RT_FILTER_PROTOCOL)
	// A listing that a change cut short can only miss routes, and setting one twice does no harm.
	if err != nil && !errors.Is(err, netlink.ErrDumpInterrupted) {
		return nil, fmt.Errorf("list routes: %w", err)
	}
	var hops []hop
	for _, route := range routes {
		if route.Dst != nil {
			bits, _ := route.Dst.Mask.Size()
			hops = append(hops, hop{netip.PrefixFrom(toAddr(route.Dst.IP), bits), toAddr(route.Gw)})
		}
	}
	return hops, nil
}

func (h hop) route() *netlink.Route {
	return &netlink.Route{
		Dst:      &net.IPNet{IP: h.to.Addr().AsSlice(), Mask: net.CIDRMask(h.to.Bits(), h.to.Addr().BitLen())},
		Gw:       h.via.AsSlice(),
		Protocol: routeProtocol,
	}
}

func toAddr(ip net.IP) netip.Addr {
	address, _ := netip.AddrFromSlice(ip)
	return address.Unmap()
}
