package config

import (
	"cmp"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// APIServerPort is where every control-plane node serves the API.
const APIServerPort = 6443

// dnsOffset is the place of the cluster's DNS Service in the Service range.
const dnsOffset = 10

// APIServerURL returns the URL at which clients reach the API: the endpoint, or else the node's first address.
func (c Cluster) APIServerURL() string {
	return "https://" + cmp.Or(c.Endpoint, APIServerAt(c.AdvertiseAddress()))
}

// ClientURL is APIServerURL for kubectl, which uses the virtual address if there is one.
func (c Cluster) ClientURL() string {
	if c.VirtualIP != "" {
		return "https://" + APIServerAt(c.VirtualIP)
	}
	return c.APIServerURL()
}

// APIServerAt returns the host:port of the API server on a host.
func APIServerAt(host string) string { return net.JoinHostPort(host, strconv.Itoa(APIServerPort)) }

// AdvertiseAddress returns the node's first address, or "".
func (c Cluster) AdvertiseAddress() string {
	if len(c.Node.Addresses) == 0 {
		return ""
	}
	return c.Node.Addresses[0]
}

// DNSAddress returns the address of the cluster's DNS Service, in the first Service range.
func (c Cluster) DNSAddress() string {
	if len(c.Network.ServiceCIDRs) == 0 {
		return ""
	}
	return nthAddress(c.Network.ServiceCIDRs[0], dnsOffset)
}

// APIServiceAddresses returns the first address of each Service range, at which pods reach the API.
func (c Cluster) APIServiceAddresses() []string {
	var addresses []string
	for _, cidr := range c.Network.ServiceCIDRs {
		addresses = append(addresses, nthAddress(cidr, 1))
	}
	return addresses
}

func nthAddress(cidr string, n int) string {
	prefix, err := netip.ParsePrefix(cidr)
	if err != nil {
		return ""
	}
	address := prefix.Masked().Addr()
	for range n {
		address = address.Next()
	}
	return address.String()
}

type ipFamily string

const (
	ipv4 ipFamily = "IPv4"
	ipv6 ipFamily = "IPv6"
)

// familyOf returns the IP family of an address or a range, even a mistyped one.
func familyOf(text string) ipFamily {
	if strings.Count(text, ":") > 1 {
		return ipv6
	}
	return ipv4
}

// familiesOf returns the IP families of texts, each once, in order.
func familiesOf(texts []string) []ipFamily {
	var families []ipFamily
	for _, text := range texts {
		if f := familyOf(text); !slices.Contains(families, f) {
			families = append(families, f)
		}
	}
	return families
}

func byFamily[T any](f ipFamily, v4, v6 T) T {
	if f == ipv6 {
		return v6
	}
	return v4
}

// APIAddress adds the API's port to a host that has none, and reports whether the result is a valid host and port.
func APIAddress(text string) (address string, ok bool) {
	address = withAPIPort(text)
	host, ok := splitHostPort(address)
	return address, ok && isHost(host) && hostProblem(host) == ""
}
