package podnet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/bootlet/bootlet/pkg/internal/util/linux"
)

// peer is another node's pod range, and the way to it.
type peer struct {
	pods netip.Prefix
	node netip.Addr
	// onLink says that no router is between the two nodes, which a direct route needs.
	onLink bool
	// hasTunnel says that this node can send to the other through VXLAN, and tunneled that its pods' traffic does.
	hasTunnel, tunneled bool
}

// parsePeers returns the other nodes' pod ranges, and an error for the invalid routes that it skips.
func parsePeers(n network, config Config) (peers []peer, err error) {
	var problems []error
	seen := map[netip.Prefix]bool{}
	for _, route := range config.Routes {
		if route.Node == config.Node {
			continue
		}
		p, err := n.parseRoute(route)
		if err == nil && seen[p.pods] {
			err = errors.New("another node has the same range")
		}
		if err != nil {
			problems = append(problems, fmt.Errorf("no route to node %s (%s via %s): %w", route.Node, route.CIDR, route.Via, err))
			continue
		}
		seen[p.pods] = true
		peers = append(peers, p)
	}
	return peers, errors.Join(problems...)
}

// parseRoute parses a published Route, and refuses one that would misroute this node's traffic.
func (n network) parseRoute(route Route) (peer, error) {
	to, rangeErr := parseRange(route.CIDR)
	via, viaErr := netip.ParseAddr(route.Via)
	holds := func(pods netip.Prefix) bool { return pods.Bits() <= to.Bits() && pods.Contains(to.Addr()) }
	switch {
	case rangeErr != nil || viaErr != nil || to.Addr().Is4() != via.Is4():
		return peer{}, errors.New("these are not a range and an address of one family")
	case !slices.ContainsFunc(n.cluster, holds):
		return peer{}, errors.New("the range is outside the cluster's pod ranges")
	case slices.ContainsFunc(n.own, to.Overlaps):
		return peer{}, errors.New("the range overlaps this node's")
	case slices.Contains(n.addresses, via):
		return peer{}, errors.New("the address is this node's")
	}
	return peer{pods: to, node: via}, nil
}

// chooseWays sets which peers are tunneled. One behind a router always is. One on the link goes the way that was found to work,
// else the way that it has, else the way that all tried peers go: on a cloud, a new node then need not wait for its own trial.
func chooseWays(peers, present []peer, tried map[netip.Prefix]bool) {
	has := map[netip.Prefix]bool{}
	for _, p := range present {
		has[p.pods] = p.tunneled
	}
	allTunneled := len(tried) > 0 && !slices.Contains(slices.Collect(maps.Values(tried)), false)
	for i, p := range peers {
		tunneled, known := tried[p.pods]
		if !known {
			tunneled, known = has[p.pods]
		}
		peers[i].tunneled = p.hasTunnel && (!p.onLink || tunneled || !known && allTunneled)
	}
}

// syncPeers makes the tunnels and the routes to other nodes match config. It leaves them as they are while the routes are unknown.
func syncPeers(ctx context.Context, n network, config Config) error {
	if !config.RoutesKnown || ctx.Err() != nil {
		return ctx.Err()
	}
	present, err := listPeers()
	if err != nil {
		return err
	}
	peers, err := parsePeers(n, config)
	problems := []error{err}
	// A host that cannot make tunnels has a fault only if it needs one.
	tunnelErr := syncTunnels(n, peers)
	for i, p := range peers {
		peers[i].onLink = linux.IsOnLink(p.node)
		peers[i].hasTunnel = tunnelErr == nil && n.ownRange(p.node).IsValid()
	}
	if len(peers) == 0 || slices.ContainsFunc(peers, func(p peer) bool { return !p.onLink }) {
		problems = append(problems, tunnelErr)
	}
	chooseWays(peers, present, config.Tunneled)
	return errors.Join(append(problems, syncRoutes(routesTo(n, peers), func(r kernelRoute) bool { return r.kind != serviceRoute }))...)
}

// listPeers returns the peers that the kernel has routes to.
func listPeers() ([]peer, error) {
	routes, routesErr := listRoutes()
	nodes, nodesErr := tunnelDestinations()
	onLink := map[netip.Prefix]bool{}
	for _, r := range routes {
		onLink[r.to] = onLink[r.to] || r.kind == directRoute || r.kind == standbyRoute
	}
	var peers []peer
	for _, r := range routes {
		node, hasTunnel := nodes[tunnelMAC(r.to).String()]
		switch r.kind {
		case directRoute:
			peers = append(peers, peer{pods: r.to, node: r.via, onLink: true, hasTunnel: hasTunnel})
		case tunnelRoute:
			peers = append(peers, peer{pods: r.to, node: node, onLink: onLink[r.to], hasTunnel: hasTunnel, tunneled: true})
		}
	}
	return peers, errors.Join(routesErr, nodesErr)
}
