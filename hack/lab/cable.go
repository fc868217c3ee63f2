package lab

import (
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
	bridge, err := netlink.LinkByName(bridgeName)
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
