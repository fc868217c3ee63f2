// Package hostports decides what a node's firewall must let through.
package hostports

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
)

// Rules are what one node's firewall must let through.
type Rules struct {
	// PodRanges are forwarded and masqueraded, and may ping the node. They are empty without the built-in pod network.
	PodRanges []netip.Prefix
	// TCP and UDP are the ports to open, and Sources those who may reach them.
	TCP, UDP []int
	Sources  []netip.Prefix
}

// For returns the Rules of a node. Each TCP port asks for a certificate or a token, and the UDP port has a filter of its own.
func For(cluster config.Cluster, controlPlane bool) Rules {
	var r Rules
	pods := parseRanges(cluster.Network.PodCIDRs)
	if !cluster.PodNetwork.Disabled {
		r.PodRanges = pods
	}
	if !cluster.OpensFirewall() {
		return r
	}
	if controlPlane && cluster.Etcd.External == nil {
		r.TCP = []int{2379, 2380}
	}
	if controlPlane {
		r.TCP = append(r.TCP, config.APIServerPort, nodestate.PeerPort)
	}
	r.TCP = slices.Sorted(slices.Values(append(r.TCP, 10250)))
	if !cluster.PodNetwork.Disabled {
		r.UDP = []int{nodestate.TunnelPort}
	}
	if r.Sources = parseRanges(cluster.Firewall.AllowFrom); len(r.Sources) > 0 {
		r.Sources = append(r.Sources, pods...)
		return r
	}
	for _, text := range append(slices.Clone(cluster.Node.Addresses), cluster.VirtualIP) {
		if address, err := netip.ParseAddr(text); err == nil && !slices.Contains(r.Sources, everywhere(address)) {
			r.Sources = append(r.Sources, everywhere(address))
		}
	}
	return r
}

// everywhere returns the range of all addresses of one IP family.
func everywhere(ofFamily netip.Addr) netip.Prefix { return netip.PrefixFrom(ofFamily, 0).Masked() }

// parseRanges parses the ranges of a valid cluster.
func parseRanges(texts []string) (ranges []netip.Prefix) {
	for _, text := range texts {
		if prefix, err := netip.ParsePrefix(text); err == nil {
			ranges = append(ranges, prefix)
		}
	}
	return ranges
}

// OfFamily returns the rules for IPv4, or else those for IPv6.
func (r Rules) OfFamily(ipv4 bool) Rules {
	isOther := func(p netip.Prefix) bool { return p.Addr().Is4() != ipv4 }
	r.PodRanges, r.Sources = slices.DeleteFunc(slices.Clone(r.PodRanges), isOther), slices.DeleteFunc(slices.Clone(r.Sources), isOther)
	return r
}

// OpensPorts reports whether the rules open any port.
func (r Rules) OpensPorts() bool { return len(r.Sources) > 0 }

// String lists the ports and their sources, for a plan.
func (r Rules) String() string {
	text := "TCP " + Join(r.TCP, ", ")
	if len(r.UDP) > 0 {
		text += " and UDP " + Join(r.UDP, ", ")
	}
	if len(r.Sources) > 0 && r.Sources[0].Bits() > 0 {
		text += " from " + Join(r.Sources, ", ")
	}
	if len(r.PodRanges) > 0 {
		text += ", and forwarding for " + Join(r.PodRanges, " and ")
	}
	return text
}

// Join formats ports or ranges with a separator between them.
func Join[T int | netip.Prefix](items []T, separator string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = fmt.Sprint(item)
	}
	return strings.Join(texts, separator)
}
