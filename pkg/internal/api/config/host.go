package config

import (
	"net"
	"net/netip"
	"os"

	utilnet "k8s.io/apimachinery/pkg/util/net"
)

// Host is what a machine offers as defaults for its node.
type Host struct {
	Name string
	// IPv4 and IPv6 are the addresses of its default routes. Either may be missing.
	IPv4, IPv6 netip.Addr
}

// DetectHost looks at this machine. What it cannot find stays empty, for Validate to ask for.
func DetectHost() Host {
	var host Host
	host.Name, _ = os.Hostname()
	for _, unspecified := range []net.IP{net.IPv4zero, net.IPv6unspecified} {
		if ip, err := utilnet.ResolveBindAddress(unspecified); err == nil {
			host.offer(ip)
		}
	}
	if !host.IPv4.IsValid() && !host.IPv6.IsValid() {
		host.offerFirstInterface()
	}
	return host
}

// offerFirstInterface serves a host on a closed network, which has no default route.
func (h *Host) offerFirstInterface() {
	addresses, _ := net.InterfaceAddrs() // none is as good an answer as an error
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok {
			h.offer(network.IP)
		}
	}
}

func (h *Host) offer(ip net.IP) {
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
