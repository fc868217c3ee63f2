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

// kernelRoute is a route as the kernel holds it.
type kernelRoute struct {
	to  netip.Prefix
	via netip.Addr
}

// planRoutes returns the routes to set and to remove, and an error for the invalid routes that it skips.
func planRoutes(n network, config Config, have []kernelRoute) (set, remove []kernelRoute, err error) {
	var problems []error
	wanted := map[netip.Prefix]bool{}
	for _, route := range config.Routes {
		if route.Node == config.Node {
			continue
		}
		h, err := n.parseRoute(route)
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

// parseRoute parses a published Route, and refuses one that would misroute this node's traffic.
func (n network) parseRoute(route Route) (kernelRoute, error) {
	to, rangeErr := parseRange(route.CIDR)
	via, viaErr := netip.ParseAddr(route.Via)
	holds := func(pods netip.Prefix) bool { return pods.Bits() <= to.Bits() && pods.Contains(to.Addr()) }
	switch {
	case rangeErr != nil || viaErr != nil || to.Addr().Is4() != via.Is4():
		return kernelRoute{}, errors.New("these are not a range and an address of one family")
	case !slices.ContainsFunc(n.cluster, holds):
		return kernelRoute{}, errors.New("the range is outside the cluster's pod ranges")
	case slices.ContainsFunc(n.own, to.Overlaps):
		return kernelRoute{}, errors.New("the range overlaps this node's")
	case slices.Contains(n.addresses, via):
		return kernelRoute{}, errors.New("the address is this node's")
	}
	return kernelRoute{to, via}, nil
}

// syncRoutes makes bootlet's routes in the kernel match config.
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

// listRoutes returns the kernel's routes that bootlet has set.
func listRoutes() ([]kernelRoute, error) {
	routes, err := netlink.RouteListFiltered(netlink.FAMILY_ALL, &netlink.Route{Protocol: routeProtocol}, netlink.RT_FILTER_PROTOCOL)
	// A listing that a change cut short can only miss routes, and setting one twice does no harm.
	if err != nil && !errors.Is(err, netlink.ErrDumpInterrupted) {
		return nil, fmt.Errorf("list routes: %w", err)
	}
	var hops []kernelRoute
	for _, route := range routes {
		if route.Dst != nil {
			bits, _ := route.Dst.Mask.Size()
			hops = append(hops, kernelRoute{netip.PrefixFrom(toAddr(route.Dst.IP), bits), toAddr(route.Gw)})
		}
	}
	return hops, nil
}

func (h kernelRoute) route() *netlink.Route {
	return &netlink.Route{
		Dst:      toIPNet(h.to),
		Gw:       h.via.AsSlice(),
		Protocol: routeProtocol,
	}
}

func toAddr(ip net.IP) netip.Addr {
	address, _ := netip.AddrFromSlice(ip)
	return address.Unmap()
}
