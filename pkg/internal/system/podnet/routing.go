package podnet

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"syscall"

	"github.com/vishvananda/netlink"
	"k8s.io/apimachinery/pkg/util/sets"
)

// routeProtocol marks bootlet's routes. No routing daemon has this number.
const routeProtocol = 176

// routeKind says what one of bootlet's routes is for.
type routeKind int

const (
	// directRoute leads to a pod range by way of its node, and tunnelRoute by way of that node's tunnel address.
	directRoute routeKind = iota
	tunnelRoute
	// standbyRoute is a directRoute that loses to the tunnelRoute. A Prober uses it.
	standbyRoute
	// tunnelAddressRoute leads to another node's tunnel address.
	tunnelAddressRoute
	// serviceRoute gives the host a route for a Service range. Its via is the node's own address.
	serviceRoute
)

// These metrics are worse than the defaults of both IP families.
const standbyMetric, serviceMetric = 2000, 2001

// kernelRoute is a route as the kernel holds it.
type kernelRoute struct {
	kind routeKind
	to   netip.Prefix
	via  netip.Addr
	// from is the source of the host's own packets in a tunnelRoute. It is the bridge's address, so that replies are routed like a pod's.
	from netip.Addr
}

// routesTo returns the routes for those peers, each after those that it needs.
func routesTo(n network, peers []peer) (routes []kernelRoute) {
	for _, p := range peers {
		address := tunnelAddress(p.pods)
		if p.hasTunnel {
			routes = append(routes, kernelRoute{kind: tunnelAddressRoute, to: netip.PrefixFrom(address, address.BitLen())})
		}
		if p.tunneled {
			routes = append(routes, kernelRoute{kind: tunnelRoute, to: p.pods, via: address, from: gatewayOf(n.ownRange(p.node))})
		}
		if p.onLink && p.tunneled {
			routes = append(routes, kernelRoute{kind: standbyRoute, to: p.pods, via: p.node})
		} else if p.onLink {
			routes = append(routes, kernelRoute{kind: directRoute, to: p.pods, via: p.node})
		}
	}
	return routes
}

// routeKey is what a route shares with one that replaces it.
type routeKey struct {
	to     netip.Prefix
	metric int
}

func (r kernelRoute) key() routeKey {
	return routeKey{r.to, map[routeKind]int{standbyRoute: standbyMetric, serviceRoute: serviceMetric}[r.kind]}
}

// planRoutes returns the routes to set, and those to remove because no wanted one replaces them.
func planRoutes(want, have []kernelRoute) (set, remove []kernelRoute) {
	present, wanted := sets.New(have...), sets.New[routeKey]()
	for _, r := range want {
		wanted.Insert(r.key())
		if !present.Has(r) {
			set = append(set, r)
		}
	}
	return set, slices.DeleteFunc(slices.Clone(have), func(r kernelRoute) bool { return wanted.Has(r.key()) })
}

// syncRoutes makes those of bootlet's routes that inScope selects equal to want.
func syncRoutes(want []kernelRoute, inScope func(kernelRoute) bool) error {
	have, err := listRoutes()
	if err != nil {
		return err
	}
	set, remove := planRoutes(want, slices.DeleteFunc(have, func(r kernelRoute) bool { return !inScope(r) }))
	var problems []error
	for _, r := range remove {
		route := &netlink.Route{Dst: toIPNet(r.to), Priority: r.key().metric, Protocol: routeProtocol, Scope: scopeAny}
		if err := netlink.RouteDel(route); err != nil && !errors.Is(err, syscall.ESRCH) {
			problems = append(problems, fmt.Errorf("remove the route to %s: %w", r.to, err))
		}
	}
	for _, r := range set {
		if err := r.set(); err != nil {
			problems = append(problems, fmt.Errorf("set the route to %s: %w", r.to, err))
		}
	}
	return errors.Join(problems...)
}

// Linux's RT_SCOPE_LINK and RT_SCOPE_NOWHERE.
const scopeLink, scopeAny = 253, 255

// set adds the route to the kernel, in place of one with the same key.
func (r kernelRoute) set() (err error) {
	route := &netlink.Route{Dst: toIPNet(r.to), Gw: r.via.AsSlice(), Src: r.from.AsSlice(), Priority: r.key().metric, Protocol: routeProtocol}
	switch r.kind {
	case tunnelAddressRoute:
		route.LinkIndex, route.Scope = tunnelIndex(r.to.Addr().Is4()), scopeLink
	case tunnelRoute:
		route.LinkIndex = tunnelIndex(r.to.Addr().Is4())
	case serviceRoute:
		link, err := linkOf(r.via)
		if err != nil {
			return err
		}
		route.LinkIndex, route.Scope, route.Gw, route.Src = link.Index, scopeLink, nil, r.via.AsSlice()
	}
	return netlink.RouteReplace(route)
}

// listRoutes returns the kernel's routes that bootlet has set.
func listRoutes() ([]kernelRoute, error) {
	routes, err := netlink.RouteListFiltered(syscall.AF_UNSPEC, &netlink.Route{Protocol: routeProtocol}, netlink.RT_FILTER_PROTOCOL)
	// A listing that a change cut short can only miss routes, and setting one twice does no harm.
	if err != nil && !isInterruptedDump(err) {
		return nil, fmt.Errorf("list routes: %w", err)
	}
	tunnels := []int{tunnelIndex(true), tunnelIndex(false)}
	var own []kernelRoute
	for _, route := range routes {
		if route.Dst == nil {
			continue
		}
		r := kernelRoute{to: toPrefix(route.Dst), via: toAddr(route.Gw)}
		switch inTunnel := slices.Contains(tunnels, route.LinkIndex); {
		case route.Priority == serviceMetric:
			r.kind, r.via = serviceRoute, toAddr(route.Src)
		case route.Priority == standbyMetric:
			r.kind = standbyRoute
		case inTunnel && r.via.IsValid():
			r.kind, r.from = tunnelRoute, toAddr(route.Src)
		case inTunnel:
			r.kind = tunnelAddressRoute
		}
		own = append(own, r)
	}
	return own, nil
}

// syncServiceRoutes adds a route for each Service range that no route of the host covers, as on a host with no default route.
// Without one, the host's own connections fail before kube-proxy's rules can see them.
func syncServiceRoutes(n network) error {
	all, err := netlink.RouteList(nil, syscall.AF_UNSPEC)
	if err != nil && !isInterruptedDump(err) {
		return fmt.Errorf("list routes: %w", err)
	}
	var want []kernelRoute
	for _, services := range n.services {
		covers := func(r netlink.Route) bool {
			return r.Protocol != routeProtocol && r.Dst != nil && toPrefix(r.Dst).Bits() <= services.Bits() && toPrefix(r.Dst).Overlaps(services)
		}
		if !slices.ContainsFunc(all, covers) {
			want = append(want, kernelRoute{kind: serviceRoute, to: services, via: n.ownAddress(services.Addr())})
		}
	}
	return syncRoutes(want, func(r kernelRoute) bool { return r.kind == serviceRoute })
}

func toAddr(ip net.IP) netip.Addr {
	address, _ := netip.AddrFromSlice(ip)
	return address.Unmap()
}

func toPrefix(network *net.IPNet) netip.Prefix {
	bits, _ := network.Mask.Size()
	return netip.PrefixFrom(toAddr(network.IP), bits)
}
