package config

import (
	"net"
	"net/netip"
	"os"

	utilnet "k8s.io/apimachinery/pkg/util/net"
)

// Host holds a machine's name and addresses, which are the defaults for its node.
type Host struct {
	Name string
	// IPv4 and IPv6 are the addresses of its default routes. Either may be missing.
	IPv4, IPv6 netip.Addr
}

// DetectHost returns this machine's name and addresses. What it cannot find stays empty, and Validate then asks the user for it.
func DetectHost() Host {
	var host Host
	host.Name, _ = os.Hostname()
	for _, unspecified := range []net.IP{net.IPv4zero, net.IPv6unspecified} {
		if ip, err := utilnet.ResolveBindAddress(unspecified); err == nil {
			host.setAddressIfUnset(ip)
		}
	}
	if !host.IPv4.IsValid() && !host.IPv6.IsValid() {
		host.useInterfaceAddresses()
	}
	return host
}

// useInterfaceAddresses uses the first addresses of any interface, for a host that has no default route.
func (h *Host) useInterfaceAddresses() {
	addresses, _ := net.InterfaceAddrs() // after an error, Validate asks for an address
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok {
			h.setAddressIfUnset(network.IP)
		}
	}
}

// setAddressIfUnset sets ip as the host's address of its family, if it is global unicast and the host has none yet.
func (h *Host) setAddressIfUnset(ip net.IP) {
	address, _ := netip.AddrFromSlice(ip)
	address = address.Unmap()
	slot := &h.IPv6
	if address.Is4() {
		slot = &h.IPv4
	}
	if address.IsGlobalUnicast() && !slot.IsValid() {
		*slot = address
	}
}
