package lab

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/vishvananda/netlink"
)

const partitionedFile = "partitioned"

// Partition drops all of the node's traffic until Heal, also across reboots.
// The node's link stays up, so it learns of this only by silence.
func (n *Node) Partition() error {
	if err := os.WriteFile(n.path(partitionedFile), nil, 0o600); err != nil {
		return err
	}
	return n.lab.inNetwork(n.patch)
}

// Heal ends a partition.
func (n *Node) Heal() error {
	if err := os.RemoveAll(n.path(partitionedFile)); err != nil {
		return err
	}
	return n.lab.inNetwork(n.patch)
}

// Partitioned reports whether the node is cut off.
func (n *Node) Partitioned() bool {
	_, err := os.Stat(n.path(partitionedFile))
	return err == nil
}

func (n *Node) port() string { return fmt.Sprintf("node%d", n.Number) }

// patch joins the node's port to the bridge, or parts it. A node that is off has no port.
func (n *Node) patch() error {
	port, err := netlink.LinkByName(n.port())
	if errors.As(err, new(netlink.LinkNotFoundError)) {
		return nil
	} else if err != nil {
		return err
	}
	if n.Partitioned() {
		return netlink.LinkSetNoMaster(port)
	}
	bridge, err := netlink.LinkByName(n.link().bridge())
	if err != nil {
		return err
	}
	return netlink.LinkSetMaster(port, bridge)
}

// plug gives the network namespace of the node's init its eth0.
func (n *Node) plug(initPID int) error {
	err := n.lab.inNetwork(func() error {
		// The last boot's port lingers until the kernel has freed its namespace.
		if old, err := netlink.LinkByName(n.port()); err == nil {
			_ = netlink.LinkDel(old)
		}
		veth := netlink.NewVeth(netlink.NewLinkAttrs())
		veth.Name, veth.PeerName = n.port(), "eth0"
		veth.PeerHardwareAddr, veth.PeerNamespace = mac(n.Number), netlink.NsPid(initPID)
		if err := netlink.LinkAdd(veth); err != nil {
			return fmt.Errorf("adding the node's veth: %w", err)
		}
		// Off the bridge, the port must not answer for the gateway's address.
		return errors.Join(netlink.LinkSetARPOff(veth), n.patch(), netlink.LinkSetUp(veth))
	})
	if err != nil {
		return err
	}
	return inNetworkOf(initPID, func() error {
		eth0, err := netlink.LinkByName("eth0")
		if err != nil {
			return err
		}
		if err := configureLink(eth0, n.addresses(n.Number)...); err != nil {
			return err
		}
		for _, via := range n.addresses(gateway) {
			if err := netlink.RouteAdd(&netlink.Route{LinkIndex: eth0.Attrs().Index, Gw: via.AsSlice()}); err != nil {
				return fmt.Errorf("adding the default route by %s: %w", via, err)
			}
		}
		return nil
	})
}

// filterAddresses makes the node's port drop packets from and to addresses that are not the node's, if it has that option.
// It also removes the filter of an earlier node with the same number, and the link's fault from before this boot.
func (n *Node) filterAddresses(ctx context.Context) error {
	rules := deleteTable(n.port()) + deleteTable(n.faultTable())
	if n.AddressFilter {
		rules += fmt.Sprintf(`table bridge %[1]s {
			chain sent {
				type filter hook prerouting priority 0
				iifname %[1]s ip saddr != %[2]s drop
				iifname %[1]s ip6 saddr != { %[3]s, fe80::/10, :: } drop
			}
			chain received {
				type filter hook postrouting priority 0
				oifname %[1]s ip daddr != %[2]s drop
				oifname %[1]s ip6 daddr != { %[3]s, fe80::/10, ff00::/8 } drop
			}
		}`, n.port(), n.link().ipv4(n.Number), n.IPv6())
	}
	return n.lab.nft(ctx, rules)
}
