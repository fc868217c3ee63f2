package config

import (
	"net/netip"
	"slices"
	"strconv"

	"github.com/bootlet/bootlet/pkg/internal/util/cmdline"
)

const (
	podsField      = "network.podCIDRs"
	servicesField  = "network.serviceCIDRs"
	addressesField = "node.addresses"
)

// Limits of Kubernetes' allocators, as powers of two.
const (
	maxNodeBits    = 16
	maxServiceBits = 20
	minServiceBits = 4 // room for the DNS Service's address
)

func (c Cluster) checkNetwork(p *problems) {
	if !isDNSName(c.Network.DNSDomain) {
		p.add("network.dnsDomain", "%q is not a valid domain; %s", c.Network.DNSDomain, dnsNameRule)
	}
	pods := parseRanges(p, podsField, c.Network.PodCIDRs)
	services := parseRanges(p, servicesField, c.Network.ServiceCIDRs)
	// A longer list is refused for its families, and comparing each pair of its items would take long.
	const families = 2
	pods, services = pods[:min(len(pods), families)], services[:min(len(services), families)]
	for _, pod := range pods {
		share := c.nodeCIDRMaskSize(familyOf(pod.String()))
		if pod.Bits() > share {
			p.add(podsField, "%s is smaller than one node's share, a /%d; use a larger range", pod, share)
		} else if share-pod.Bits() > maxNodeBits {
			p.add(podsField, "%s holds more than %d nodes' shares of /%d; use a /%d or smaller", pod, 1<<maxNodeBits, share, share-maxNodeBits)
		}
		for _, service := range services {
			if pod.Overlaps(service) {
				p.add(podsField, "%s overlaps the Service range %s; move one of them", pod, service)
			}
		}
	}
	for _, service := range services {
		length := service.Addr().BitLen()
		if size := length - service.Bits(); size > maxServiceBits {
			p.add(servicesField, "%s is too large; use a /%d or smaller", service, length-maxServiceBits)
		} else if size < minServiceBits {
			p.add(servicesField, "%s is too small; use a /%d or larger", service, length-minServiceBits)
		}
	}
	for _, address := range parseAddresses(p, c.Node.Addresses) {
		checkRangesExclude(p, podsField, pods, address)
		checkRangesExclude(p, servicesField, services, address)
	}
	c.checkFamilies(p)
}

// parseRanges returns the valid CIDR ranges among texts, and adds a problem for each other one.
func parseRanges(p *problems, field string, texts []string) []netip.Prefix {
	var ranges []netip.Prefix
	for i, text := range texts {
		prefix, err := netip.ParsePrefix(text)
		switch {
		case err != nil || prefix.Addr().Is4In6():
			p.add(itemPath(field, i), "%q is not a range; write one like 10.244.0.0/16 or fd00:10:244::/56", text)
		case prefix != prefix.Masked():
			p.add(itemPath(field, i), "%s does not begin its range; write %s", text, prefix.Masked())
		case !prefix.Addr().IsGlobalUnicast():
			p.add(itemPath(field, i), "%s cannot be routed; use a private range", text)
		default:
			ranges = append(ranges, prefix)
		}
	}
	return ranges
}

// parseAddresses returns the valid node addresses among texts, and adds a problem for each other one.
func parseAddresses(p *problems, texts []string) []netip.Addr {
	var addresses []netip.Addr
	for i, text := range texts {
		address, err := netip.ParseAddr(text)
		switch {
		case err != nil || address.Zone() != "":
			p.add(itemPath(addressesField, i), "%q is not an IP address; write one like 192.0.2.10 or 2001:db8::10", text)
		case !address.IsGlobalUnicast():
			p.add(itemPath(addressesField, i), "pods cannot reach %s; use an address of one of the node's network interfaces", text)
		default:
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// checkRangesExclude refuses each of ranges that contains the node's address.
func checkRangesExclude(p *problems, field string, ranges []netip.Prefix, address netip.Addr) {
	for _, prefix := range ranges {
		if prefix.Contains(address) {
			p.add(field, "%s contains the node's address %s; choose a range that your network does not use", prefix, address)
		}
	}
}

// checkFamilies checks that the pod ranges, the Service ranges and the node's addresses agree on their IP families.
func (c Cluster) checkFamilies(p *problems) {
	oneEach := func(field string, texts []string) []ipFamily {
		families := familiesOf(texts)
		if len(families) < len(texts) {
			p.add(field, "has two of one family; give at most one IPv4 and one IPv6")
		}
		return families
	}
	pods := oneEach(podsField, c.Network.PodCIDRs)
	services := oneEach(servicesField, c.Network.ServiceCIDRs)
	addresses := oneEach(addressesField, c.Node.Addresses)
	if len(services) == 0 || !slices.Equal(pods, services) {
		p.add(podsField, "the pod ranges are %v and the Service ranges %v; give both the same families, in the same order", pods, services)
	} else if len(addresses) == 0 {
		p.add(addressesField, "found no %s address on this host; set one, or pass --node-address", services[0])
	} else if len(addresses) < len(services) || addresses[0] != services[0] {
		p.add(addressesField, "the node's addresses are %v and the cluster's ranges %v; give an address for each range, in the same order",
			addresses, services)
	}
}

// nodeCIDRMaskSize returns the prefix length of the pod range that the controller manager gives each node.
func (c Cluster) nodeCIDRMaskSize(f ipFamily) int {
	share := byFamily(f, 24, 64)
	for name, value := range cmdline.Flags(c.ControllerManager.ExtraArgs).All() {
		if name == "node-cidr-mask-size" || name == "node-cidr-mask-size-"+byFamily(f, "ipv4", "ipv6") {
			if bits, err := strconv.Atoi(value); err == nil {
				share = bits
			}
		}
	}
	return share
}
