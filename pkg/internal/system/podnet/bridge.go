package podnet

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"syscall"

	"github.com/vishvananda/netlink"

	"github.com/bootlet/bootlet/pkg/internal/util/linux"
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
		link = &netlink.Bridge{LinkAttrs: netlink.LinkAttrs{Name: bridgeName, TxQLen: -1, HardwareAddr: hardware}}
		// Linux resets a bridge's MTU when its last port leaves, unless that was changed after the bridge was made.
		if err = netlink.LinkAdd(link); err == nil {
			err = netlink.LinkSetMTU(link, mtu)
		}
	}
	if err != nil {
		return fmt.Errorf("make bridge %s: %w", bridgeName, err)
	}
	var wanted []netip.Prefix
	for _, pods := range n.own {
		wanted = append(wanted, netip.PrefixFrom(gatewayOf(pods), pods.Bits()))
	}
	if err := syncAddresses(link, wanted); err != nil {
		return fmt.Errorf("set up bridge %s: %w", bridgeName, err)
	}
	return nil
}

// syncAddresses brings a link up, with those addresses and no others.
func syncAddresses(link netlink.Link, wanted []netip.Prefix) error {
	present, err := addressesOf(link)
	problems := []error{err, netlink.LinkSetUp(link)}
	// A node that registers again gets another range, and its old one may go to another node.
	for _, address := range present {
		if !slices.Contains(wanted, address) {
			problems = append(problems, netlink.AddrDel(link, &netlink.Addr{IPNet: toIPNet(address)}))
		}
	}
	for _, address := range wanted {
		if !slices.Contains(present, address) {
			// Duplicate address detection would wait for a port of the bridge.
			problems = append(problems, netlink.AddrReplace(link, &netlink.Addr{IPNet: toIPNet(address), Flags: linux.NoDuplicateDetection}))
		}
	}
	return errors.Join(problems...)
}

// bridgeAddresses returns the bridge's addresses, or none if there is no bridge.
func bridgeAddresses() ([]netip.Prefix, error) {
	bridge, err := netlink.LinkByName(bridgeName)
	if errors.As(err, new(netlink.LinkNotFoundError)) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return addressesOf(bridge)
}

// removeLink deletes a link, if it exists.
func removeLink(name string) error {
	link, err := netlink.LinkByName(name)
	if errors.As(err, new(netlink.LinkNotFoundError)) {
		return nil
	}
	if err == nil {
		err = netlink.LinkDel(link)
	}
	if err != nil {
		return fmt.Errorf("remove the link %s: %w", name, err)
	}
	return nil
}

// gatewayOf returns the address that a node has in its own pod range.
func gatewayOf(pods netip.Prefix) netip.Addr { return pods.Addr().Next() }

// addressesOf returns a link's addresses, without the link-local one.
func addressesOf(link netlink.Link) (addresses []netip.Prefix, err error) {
	held, err := netlink.AddrList(link, syscall.AF_UNSPEC)
	if err != nil && !isInterruptedDump(err) {
		return nil, err
	}
	for _, address := range held {
		if !address.IP.IsLinkLocalUnicast() {
			addresses = append(addresses, toPrefix(address.IPNet))
		}
	}
	return addresses, nil
}

func toIPNet(prefix netip.Prefix) *net.IPNet {
	return &net.IPNet{IP: prefix.Addr().AsSlice(), Mask: net.CIDRMask(prefix.Bits(), prefix.Addr().BitLen())}
}
