package podnet

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"syscall"

	"github.com/vishvananda/netlink"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/system/nft"
)

// Each IP family has one VXLAN device. Every node has an address on it, and a route to each other node's, whether or not their
// pods' traffic goes that way. So a ping between two such addresses tests the tunnel alone.

func tunnelName(ipv4 bool) string {
	if ipv4 {
		return "bootlet-vx4"
	}
	return "bootlet-vx6"
}

// tunnelOverhead returns how many bytes VXLAN adds to a packet: the outer IP, UDP and VXLAN headers, and the inner Ethernet header.
func tunnelOverhead(ipv4 bool) int {
	if ipv4 {
		return 20 + 8 + 8 + 14
	}
	return 40 + 8 + 8 + 14
}

// tunnelAddress returns a node's address in the tunnel: the first of its pod range, which no pod gets.
func tunnelAddress(pods netip.Prefix) netip.Addr { return pods.Addr() }

// tunnelMAC returns the hardware address of a node's VXLAN device. It follows from the pod range, so no node has to publish it.
func tunnelMAC(pods netip.Prefix) net.HardwareAddr {
	sum := sha256.Sum256([]byte(pods.String()))
	return append(net.HardwareAddr{0x02}, sum[:5]...)
}

// tunnelIndex returns the index of a VXLAN device, or -1 if there is none.
func tunnelIndex(ipv4 bool) int {
	link, err := netlink.LinkByName(tunnelName(ipv4))
	if err != nil {
		return -1
	}
	return link.Attrs().Index
}

// syncTunnels makes the VXLAN devices reach those peers, and only those. A node with no peers has no device, and so no open port.
func syncTunnels(n network, peers []peer) error {
	var nodes []netip.Addr
	for _, p := range peers {
		nodes = append(nodes, p.node)
	}
	if len(nodes) == 0 {
		return errors.Join(removeLink(tunnelName(true)), removeLink(tunnelName(false)), nft.RemoveTable(nft.TunnelTable))
	}
	if err := nft.SyncTunnelFilter(nodestate.TunnelPort, nodes); err != nil {
		return err
	}
	for _, own := range n.own {
		link, err := syncTunnelDevice(own, n.ownAddress(own.Addr()))
		if err == nil {
			err = syncNeighbors(link, slices.DeleteFunc(slices.Clone(peers), func(p peer) bool { return p.node.Is4() != own.Addr().Is4() }))
		}
		if err != nil {
			return fmt.Errorf("set up the VXLAN device %s: %w", tunnelName(own.Addr().Is4()), err)
		}
	}
	return nil
}

// syncTunnelDevice makes the VXLAN device of a node with that pod range and address, in place of one for others.
func syncTunnelDevice(pods netip.Prefix, node netip.Addr) (netlink.Link, error) {
	ipv4, name := node.Is4(), tunnelName(node.Is4())
	under, err := linkOf(node)
	if err != nil {
		return nil, err
	}
	want := &netlink.Vxlan{
		LinkAttrs: netlink.LinkAttrs{Name: name, MTU: under.MTU - tunnelOverhead(ipv4), TxQLen: -1, HardwareAddr: tunnelMAC(pods)},
		VxlanId:   node.BitLen(), SrcAddr: node.AsSlice(), Port: nodestate.TunnelPort, UDPCSum: true,
	}
	link, _ := netlink.LinkByName(name) // a missing one is made
	if have, ok := link.(*netlink.Vxlan); !ok || toAddr(have.SrcAddr) != node || have.MTU != want.MTU {
		link = want
		if err := cmp.Or(removeLink(name), netlink.LinkAdd(link)); err != nil {
			return nil, err
		}
	}
	// udev may give a new device another hardware address, and a node that registers again has another range.
	if !bytes.Equal(link.Attrs().HardwareAddr, want.HardwareAddr) {
		if err := netlink.LinkSetHardwareAddr(link, want.HardwareAddr); err != nil {
			return nil, err
		}
	}
	// One node may use the tunnel while the other still answers directly. A strict reverse-path filter would drop that.
	if ipv4 {
		if err := os.WriteFile("/proc/sys/net/ipv4/conf/"+name+"/rp_filter", []byte("2"), 0); err != nil {
			return nil, err
		}
	}
	return link, syncAddresses(link, []netip.Prefix{netip.PrefixFrom(tunnelAddress(pods), node.BitLen())})
}

// Linux's AF_BRIDGE, NTF_SELF and NUD_PERMANENT.
const bridgeFamily, neighborSelf, neighborPermanent = 7, 0x02, 0x80

// syncNeighbors gives a VXLAN device two entries for each peer, and removes the others: one from its tunnel address to its
// hardware address, and one from that to its node's address.
func syncNeighbors(link netlink.Link, peers []peer) error {
	index := link.Attrs().Index
	key := func(n netlink.Neigh) string { return toAddr(n.IP).String() + " " + n.HardwareAddr.String() }
	missing := map[string]netlink.Neigh{}
	for _, p := range peers {
		resolve := netlink.Neigh{LinkIndex: index, State: neighborPermanent, IP: tunnelAddress(p.pods).AsSlice(), HardwareAddr: tunnelMAC(p.pods)}
		forward := resolve
		forward.Family, forward.Flags, forward.IP = bridgeFamily, neighborSelf, p.node.AsSlice()
		missing[key(resolve)], missing[key(forward)] = resolve, forward
	}
	resolved, resolvedErr := listNeighbors(index, syscall.AF_UNSPEC)
	forwarded, forwardedErr := listNeighbors(index, bridgeFamily)
	problems := []error{resolvedErr, forwardedErr}
	for _, have := range append(resolved, forwarded...) {
		if _, wanted := missing[key(have)]; wanted {
			delete(missing, key(have))
		} else if have.State&neighborPermanent != 0 {
			problems = append(problems, netlink.NeighDel(&have))
		}
	}
	for _, entry := range missing {
		problems = append(problems, netlink.NeighSet(&entry))
	}
	return errors.Join(problems...)
}

func listNeighbors(index, family int) ([]netlink.Neigh, error) {
	entries, err := netlink.NeighList(index, family)
	if isInterruptedDump(err) {
		err = nil // setting an entry twice does no harm
	}
	return entries, err
}

// tunnelDestinations returns the addresses of the nodes that the VXLAN devices send to, by hardware address.
func tunnelDestinations() (map[string]netip.Addr, error) {
	nodes := map[string]netip.Addr{}
	for _, index := range []int{tunnelIndex(true), tunnelIndex(false)} {
		if index < 0 {
			continue
		}
		entries, err := listNeighbors(index, bridgeFamily)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			nodes[entry.HardwareAddr.String()] = toAddr(entry.IP)
		}
	}
	return nodes, nil
}
