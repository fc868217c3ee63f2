// Package virtualip puts an address on this host's link for a limited time, and tells the link's other hosts.
package virtualip

import (
	"errors"
	"net"
	"net/netip"
	"syscall"
	"time"

	"github.com/mdlayher/arp"
	"github.com/mdlayher/ethernet"
	"github.com/mdlayher/ndp"
	"github.com/vishvananda/netlink"

	"github.com/bootlet/bootlet/pkg/internal/util/linux"
)

func hostAddress(address netip.Addr) *netlink.Addr {
	return &netlink.Addr{IPNet: &net.IPNet{IP: address.AsSlice(), Mask: net.CIDRMask(address.BitLen(), address.BitLen())}}
}

// Hold gives a link the address, or extends its lifetime. The kernel removes it after that, even if this process is dead or hung.
func Hold(link *net.Interface, address netip.Addr, lifetime time.Duration) error {
	held := hostAddress(address)
	// With no preferred lifetime, the host's own connections do not start from this address.
	held.ValidLft, held.Flags = int(lifetime.Seconds()), linux.NoDuplicateDetection|linux.NoPrefixRoute
	return netlink.AddrReplace(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: link.Index, Name: link.Name}}, held)
}

// Release takes the address from a link, if that has it.
func Release(link *net.Interface, address netip.Addr) error {
	err := netlink.AddrDel(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: link.Index, Name: link.Name}}, hostAddress(address))
	if errors.Is(err, syscall.EADDRNOTAVAIL) {
		return nil
	}
	return err
}

// Announce tells the link's hosts and routers that this host has the address, so that they do not wait for their caches to expire.
func Announce(link *net.Interface, address netip.Addr) error {
	if address.Is4() {
		return announceARP(link, address)
	}
	conn, _, err := ndp.Listen(link, ndp.LinkLocal)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	own := &ndp.LinkLayerAddress{Direction: ndp.Target, Addr: link.HardwareAddr}
	advertisement := &ndp.NeighborAdvertisement{Override: true, TargetAddress: address, Options: []ndp.Option{own}}
	return conn.WriteTo(advertisement, nil, netip.IPv6LinkLocalAllNodes())
}

func announceARP(link *net.Interface, address netip.Addr) error {
	client, err := arp.Dial(link)
	if err != nil {
		return err
	}
	defer func() { _ = client.Close() }()
	// Some devices heed only a request, and some only a reply.
	for _, operation := range []arp.Operation{arp.OperationRequest, arp.OperationReply} {
		packet, err := arp.NewPacket(operation, link.HardwareAddr, address, ethernet.Broadcast, address)
		if err == nil {
			err = client.WriteTo(packet, ethernet.Broadcast)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
