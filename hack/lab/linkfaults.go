package lab

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/vishvananda/netlink"
)

// LinkFault is a fault of a node's link that lets some traffic through. Its zero value is a sound link.
type LinkFault struct {
	// BitsPerSecond limits what the node receives. Packets queue for up to maxQueueTime.
	BitsPerSecond uint64
	// LossPercent of the packets are dropped, in each direction.
	LossPercent int
	// NoInbound drops what is sent to the node's servers, and NoOutbound what the node sends to other servers.
	// Connections in the other direction still work, as with a wrong firewall rule.
	NoInbound, NoOutbound bool
}

const (
	maxQueueTime = 300 * time.Millisecond
	// toServer matches a packet for a port below the range from which clients get theirs.
	toServer = "meta l4proto { tcp, udp } th dport < 32768"
)

// SetLinkFault replaces the fault of a running node's link. A boot ends the fault.
func (n *Node) SetLinkFault(ctx context.Context, fault LinkFault) error {
	if err := n.dropPackets(ctx, fault); err != nil {
		return err
	}
	return n.lab.inNetwork(func() error { return n.limitRate(fault.BitsPerSecond) })
}

// dropPackets replaces the rules with which the node's port drops packets for a fault.
func (n *Node) dropPackets(ctx context.Context, fault LinkFault) error {
	var sent, received string
	if fault.LossPercent > 0 {
		loss := fmt.Sprintf("numgen random mod 100 < %d drop\n", fault.LossPercent)
		sent, received = loss, loss
	}
	if fault.NoOutbound {
		sent += toServer + " drop\n"
	}
	if fault.NoInbound {
		received += toServer + " drop\n"
	}
	rules := deleteTable(n.faultTable())
	if sent+received != "" {
		rules += fmt.Sprintf(`table bridge %[4]s {
			chain sent {
				type filter hook prerouting priority 0
				iifname != %[1]s accept
				%[2]s
			}
			chain received {
				type filter hook postrouting priority 0
				oifname != %[1]s accept
				%[3]s
			}
		}`, n.port(), sent, received, n.faultTable())
	}
	return n.lab.nft(ctx, rules)
}

// limitRate puts a token bucket on the node's port, or removes it if the rate is zero.
func (n *Node) limitRate(bitsPerSecond uint64) error {
	port, err := netlink.LinkByName(n.port())
	if err != nil {
		return fmt.Errorf("%s has no link: %w", n.Name, err)
	}
	const burstBytes = 64 << 10
	rate := bitsPerSecond / 8
	bucket := &netlink.Tbf{
		QdiscAttrs: netlink.QdiscAttrs{LinkIndex: port.Attrs().Index, Handle: netlink.MakeHandle(1, 0), Parent: netlink.HANDLE_ROOT},
		Rate:       rate, Limit: uint32(min(float64(rate)*maxQueueTime.Seconds()+burstBytes, math.MaxUint32)),
	}
	if rate == 0 {
		_ = netlink.QdiscDel(bucket) // there may be none
		return nil
	}
	bucket.Buffer = netlink.Xmittime(rate, burstBytes)
	return netlink.QdiscReplace(bucket)
}

func (n *Node) faultTable() string { return n.port() + "_fault" }

// deleteTable returns the nftables commands that delete a table of the bridge, if it exists.
func deleteTable(name string) string {
	return fmt.Sprintf("add table bridge %[1]s; delete table bridge %[1]s;", name)
}

// nft runs nftables commands in the lab's network.
func (l *Lab) nft(ctx context.Context, commands string) error {
	return run(ctx, l.NetworkCommand(ctx, "chroot", l.part("debian", "root"), "/usr/sbin/nft", commands).Args...)
}
