package podnet

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/net/icmp"
	"golang.org/x/net/ipv4"
	"golang.org/x/net/ipv6"
)

// pathsPerFamily is how many other nodes each node tests, so that the cost does not grow with the cluster.
const pathsPerFamily = 3

// Path is the way from this node's pod range to another node's.
type Path struct {
	// Node is the other node's own address. From and To are the two nodes' addresses in their pod ranges.
	Node, From, To netip.Addr
	// MTU is the size of the largest packet that a pod sends.
	MTU int
}

// Paths returns the paths that this node tests. It returns none on a node without bootlet's bridge or routes.
func Paths() ([]Path, error) {
	bridge, err := netlink.LinkByName(bridgeName)
	if errors.As(err, new(netlink.LinkNotFoundError)) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	own, ownErr := gateways(bridge)
	routes, routesErr := listRoutes()
	var paths []Path
	for _, gateway := range own {
		for _, route := range nextRoutes(gateway.Addr(), routes) {
			paths = append(paths, Path{Node: route.via, From: gateway.Addr(), To: gatewayOf(route.to), MTU: bridge.Attrs().MTU})
		}
	}
	return paths, errors.Join(ownErr, routesErr)
}

// nextRoutes returns the routes to the few ranges that follow own, in a ring. So each node is tested by as many others.
func nextRoutes(own netip.Addr, routes []kernelRoute) []kernelRoute {
	routes = slices.DeleteFunc(slices.Clone(routes), func(r kernelRoute) bool { return r.via.Is4() != own.Is4() })
	slices.SortFunc(routes, func(a, b kernelRoute) int { return a.to.Addr().Compare(b.to.Addr()) })
	next := max(0, slices.IndexFunc(routes, func(r kernelRoute) bool { return own.Less(r.to.Addr()) }))
	return slices.Concat(routes[next:], routes[:next])[:min(len(routes), pathsPerFamily)]
}

// PingNode sends one small echo request to the other node's own address, and waits for the reply.
func (p Path) PingNode(ctx context.Context) error { return ping(ctx, "", p.Node, 100) }

// PingPods is PingNode from pod range to pod range, with a packet of full size.
func (p Path) PingPods(ctx context.Context) error { return ping(ctx, p.From.String(), p.To, p.MTU) }

// ping sends an echo request in a packet of that size, and waits until ctx ends for a reply with the same content.
func ping(ctx context.Context, from string, to netip.Addr, size int) error {
	const echoHeader = 8
	network, request, header := "ip4:icmp", icmp.Type(ipv4.ICMPTypeEcho), ipv4.HeaderLen
	if to.Is6() {
		network, request, header = "ip6:ipv6-icmp", ipv6.ICMPTypeEchoRequest, ipv6.HeaderLen
	}
	conn, err := new(net.ListenConfig).ListenPacket(ctx, network, from)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })()
	content := make([]byte, size-header-echoHeader)
	_, _ = rand.Read(content) // it never fails
	packet, err := (&icmp.Message{Type: request, Body: &icmp.Echo{ID: int(content[0]), Data: content}}).Marshal(nil)
	if err == nil {
		_, err = conn.WriteTo(packet, &net.IPAddr{IP: to.AsSlice()})
	}
	for reply := make([]byte, size); err == nil; {
		var n int
		if n, _, err = conn.ReadFrom(reply); bytes.HasSuffix(reply[:n], content) {
			return nil
		}
	}
	return err
}
