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

	"github.com/bootlet/bootlet/pkg/internal/util/linux"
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
	own, ownErr := addressesOf(bridge)
	peers, peersErr := listPeers()
	var paths []Path
	for _, gateway := range own {
		for _, p := range nextPeers(gateway.Addr(), peers) {
			paths = append(paths, Path{Node: p.node, From: gateway.Addr(), To: gatewayOf(p.pods), MTU: bridge.Attrs().MTU})
		}
	}
	return paths, errors.Join(ownErr, peersErr)
}

// nextPeers returns the few peers whose ranges follow own, in a ring. So each node is tested by as many others.
func nextPeers(own netip.Addr, peers []peer) []peer {
	peers = slices.DeleteFunc(slices.Clone(peers), func(p peer) bool { return p.pods.Addr().Is4() != own.Is4() })
	slices.SortFunc(peers, func(a, b peer) int { return a.pods.Addr().Compare(b.pods.Addr()) })
	next := max(0, slices.IndexFunc(peers, func(p peer) bool { return own.Less(p.pods.Addr()) }))
	return slices.Concat(peers[next:], peers[:next])[:min(len(peers), pathsPerFamily)]
}

// PingNode sends one small echo request to the other node's own address, and waits for the reply.
func (p Path) PingNode(ctx context.Context) error { return Ping(ctx, p.Node) }

// PingPods is PingNode from pod range to pod range, with a packet of full size.
func (p Path) PingPods(ctx context.Context) error {
	return echo{from: p.From, to: p.To, size: p.MTU}.send(ctx)
}

// Ping sends one small echo request, and waits until ctx ends for the reply.
func Ping(ctx context.Context, to netip.Addr) error { return echo{to: to, size: probeSize}.send(ctx) }

// echo describes an echo request.
type echo struct {
	// from is optional.
	from, to netip.Addr
	// size is that of the whole packet.
	size int
	// onLinkOf, if set, is a neighbour. The request then leaves by its link, even if a better route leads elsewhere.
	onLinkOf netip.Addr
}

// send sends the request, and waits until ctx ends for a reply with the same content.
func (e echo) send(ctx context.Context) error {
	const echoHeader = 8
	request, header := icmp.Type(ipv4.ICMPTypeEcho), ipv4.HeaderLen
	if e.to.Is6() {
		request, header = ipv6.ICMPTypeEchoRequest, ipv6.HeaderLen
	}
	// The reply may arrive on another link, which a socket that is bound to one would miss.
	receiver, err := e.listen(ctx, net.ListenConfig{})
	if err != nil {
		return err
	}
	defer func() { _ = receiver.Close() }()
	defer context.AfterFunc(ctx, func() { _ = receiver.SetDeadline(time.Now()) })()
	sender := receiver
	if e.onLinkOf.IsValid() {
		if sender, err = e.listen(ctx, net.ListenConfig{Control: linux.BindToLinkOf(e.onLinkOf)}); err != nil {
			return err
		}
		defer func() { _ = sender.Close() }()
	}
	content := make([]byte, e.size-header-echoHeader)
	_, _ = rand.Read(content) // it never fails
	packet, err := (&icmp.Message{Type: request, Body: &icmp.Echo{ID: int(content[0]), Data: content}}).Marshal(nil)
	if err == nil {
		_, err = sender.WriteTo(packet, &net.IPAddr{IP: e.to.AsSlice()})
	}
	// An ICMP error quotes the request, and so is longer than a reply.
	for reply := make([]byte, 2*e.size); err == nil; {
		var n int
		if n, _, err = receiver.ReadFrom(reply); n == len(packet) && bytes.HasSuffix(reply[:n], content) {
			return nil
		}
	}
	return err
}

func (e echo) listen(ctx context.Context, config net.ListenConfig) (net.PacketConn, error) {
	network, from := "ip4:icmp", ""
	if e.to.Is6() {
		network = "ip6:ipv6-icmp"
	}
	if e.from.IsValid() {
		from = e.from.String()
	}
	return config.ListenPacket(ctx, network, from)
}
