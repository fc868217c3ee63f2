package podnet

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"
)

// syncBridge makes the bridge, with the gateway address of each of the node's pod ranges. The CNI plugin would do so only for the
// first pod, and other nodes test the pod network against that address.
func syncBridge(n network, mtu int) error {
	link, err := netlink.LinkByName(bridgeName)
	if errors.As(err, new(netlink.LinkNotFoundError)) {
		// A bridge with no address of its own takes the lowest of its ports', which changes as pods come and go.
		hardware := make(net.HardwareAddr, 6)
		_, _ = rand.Read(hardware) // it never fails
		hardware[0] = 0x02
		link = &netlink.Bridge{LinkAttrs: netlink.LinkAttrs{Name: bridgeName, MTU: mtu, TxQLen: -1, HardwareAddr: hardware}}
		err = netlink.LinkAdd(link)
	}
	if err != nil {
		return fmt.Errorf("make bridge %s: %w", bridgeName, err)
	}
	present, err := gateways(link)
	problems := []error{err, netlink.LinkSetUp(link)}
	var wanted []netip.Prefix
	for _, pods := range n.own {
		wanted = append(wanted, netip.PrefixFrom(gatewayOf(pods), pods.Bits()))
	}
	// A node that registers again gets another range, and its old one may go to another node.
	for _, address := range present {
		if !slices.Contains(wanted, address) {
			problems = append(problems, netlink.AddrDel(link, &netlink.Addr{IPNet: toIPNet(address)}))
		}
	}
	for _, address := range wanted {
		if !slices.Contains(present, address) {
			// Duplicate address detection would wait for a port of the bridge.
			problems = append(problems, netlink.AddrReplace(link, &netlink.Addr{IPNet: toIPNet(address), Flags: noDuplicateDetection}))
		}
	}
	if err := errors.Join(problems...); err != nil {
		return fmt.Errorf("set up bridge %s: %w", bridgeName, err)
	}
	return nil
}

// noDuplicateDetection is Linux's IFA_F_NODAD.
const noDuplicateDetection = 0x02

// gatewayOf returns the address that a node has in its own pod range.
func gatewayOf(pods netip.Prefix) netip.Addr { return pods.Addr().Next() }

// gateways returns the bridge's addresses, without the link-local one.
func gateways(bridge netlink.Link) (addresses []netip.Prefix, err error) {
	held, err := netlink.AddrList(bridge, netlink.FAMILY_ALL)
	if err != nil && !errors.Is(err, netlink.ErrDumpInterrupted) {
		return nil, err
	}
	for _, address := range held {
		if !address.IP.IsLinkLocalUnicast() {
			bits, _ := address.Mask.Size()
			addresses = append(addresses, netip.PrefixFrom(toAddr(address.IP), bits))
		}
	}
	return addresses, nil
}

func toIPNet(prefix netip.Prefix) *net.IPNet {
	return &net.IPNet{IP: prefix.Addr().AsSlice(), Mask: net.CIDRMask(prefix.Bits(), prefix.Addr().BitLen())}
}
