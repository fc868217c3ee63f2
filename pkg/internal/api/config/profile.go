package config

import (
	"net/netip"
	"slices"
	"strings"
)

// Profile names a set of defaults. It is empty in a cluster from before there were profiles, whose behaviour then stays as it is.
type Profile string

// The profiles.
const (
	// Standard has the defaults for production that limit no workload.
	Standard Profile = "standard"
	// CIS adds what the CIS Kubernetes Benchmark asks for and that does limit workloads.
	CIS Profile = "cis"
)

// The add-ons that are off until the field addons names them.
const (
	MetricsServer = "metrics-server"
	LocalStorage  = "local-storage"
)

// OptionalAddons lists the values of the field addons.
func OptionalAddons() []string { return []string{LocalStorage, MetricsServer} }

// Firewall configures what bootlet opens in each host's firewall.
type Firewall struct {
	// Disabled leaves it to you to open [the cluster's ports](network.md#firewalls).
	Disabled bool `json:"disabled,omitempty"`
	// AllowFrom are the ranges, beside the pods', for which those ports are opened. They must cover all nodes. The default is everywhere.
	AllowFrom []string `json:"allowFrom,omitempty"`
}

// EnforcesNetworkPolicy reports whether the cluster runs bootlet's add-on for NetworkPolicy.
func (c Cluster) EnforcesNetworkPolicy() bool {
	return c.Profile != "" && !c.NetworkPolicy.Disabled && !c.PodNetwork.Disabled
}

// OpensFirewall reports whether bootlet opens the cluster's ports in the hosts' firewalls.
func (c Cluster) OpensFirewall() bool { return c.Profile != "" && !c.Firewall.Disabled }

func (c Cluster) checkProfile(p *problems) {
	if !slices.Contains([]Profile{"", Standard, CIS}, c.Profile) {
		p.add("profile", "%q is not a profile; use %s or %s", c.Profile, Standard, CIS)
	}
	for i, name := range c.Addons {
		if !slices.Contains(OptionalAddons(), name) {
			p.add(itemPath("addons", i), "%q is not an add-on; use %s", name, strings.Join(OptionalAddons(), " or "))
		}
	}
}

// Allows reports whether the cluster's ports are open to an address.
func (f Firewall) Allows(address netip.Addr) bool {
	return len(f.AllowFrom) == 0 || slices.ContainsFunc(f.AllowFrom, func(text string) bool {
		allowed, err := netip.ParsePrefix(text)
		return err == nil && allowed.Contains(address)
	})
}

func (c Cluster) checkFirewall(p *problems) {
	const field, maxRanges = "firewall.allowFrom", 100
	texts := c.Firewall.AllowFrom
	if len(texts) > maxRanges {
		p.add(field, "there are %d ranges; give at most %d", len(texts), maxRanges)
		return
	} else if len(texts) == 0 {
		return
	}
	if !c.OpensFirewall() {
		p.add(field, "has no effect in a cluster with firewall.disabled or with no profile; change that, or remove this")
	}
	ranges := parseRanges(p, field, texts)
	for _, text := range c.Node.Addresses {
		address, err := netip.ParseAddr(text)
		if err == nil && len(ranges) == len(texts) && !c.Firewall.Allows(address) {
			p.add(field, "no range contains the node's address %s; add one that covers all nodes", address)
		}
	}
}

func (c Cluster) checkVirtualIP(p *problems) {
	if c.VirtualIP == "" {
		return
	}
	address, err := netip.ParseAddr(c.VirtualIP)
	switch {
	case err != nil || address.Zone() != "" || !address.IsGlobalUnicast():
		p.add("virtualIP", "%q is not an address that clients can reach; write one like 192.0.2.100, with no port or prefix length", c.VirtualIP)
	case c.Profile == "":
		p.add("virtualIP", "needs super-admin.conf, which a cluster with no profile lacks; set profile to standard too")
	case c.Endpoint != "":
		p.add("virtualIP", "the cluster has an endpoint, which does the same job; keep one of them")
	case slices.Contains(c.Node.Addresses, c.VirtualIP):
		p.add("virtualIP", "%s is the node's own address; choose an unused one on the same link", address)
	}
	for _, text := range slices.Concat(c.Network.PodCIDRs, c.Network.ServiceCIDRs) {
		if prefix, err := netip.ParsePrefix(text); err == nil && prefix.Contains(address) {
			p.add("virtualIP", "%s is in the cluster's own range %s; choose an unused address on the nodes' link", address, prefix)
		}
	}
}
