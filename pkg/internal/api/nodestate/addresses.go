package nodestate

import (
	"net/netip"
	"slices"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/util/linux"
)

// AddressesChanged reports whether the host has lost one of the node's addresses and has another of that family.
// present is Addresses with the lost ones replaced. It is never true for an adopted node, nor for a host
// without a replacement, whose network may still be starting.
func (s Settings) AddressesChanged() (present []string, moved bool) {
	held, err := linux.Addresses()
	if err != nil {
		return s.Addresses, false
	}
	return s.changedAddressesOn(config.DetectHost(), held)
}

// changedAddressesOn is the same check for a given host, whose interfaces have the addresses in held.
func (s Settings) changedAddressesOn(host config.Host, held []netip.Addr) (present []string, moved bool) {
	if s.Adopted() {
		return s.Addresses, false
	}
	present = slices.Clone(s.Addresses)
	for i, text := range s.Addresses {
		recorded, err := netip.ParseAddr(text)
		if err != nil || slices.Contains(held, recorded.Unmap()) {
			continue
		}
		now := host.IPv6
		if recorded.Unmap().Is4() {
			now = host.IPv4
		}
		if now.IsValid() && now != recorded.Unmap() {
			present[i], moved = now.String(), true
		}
	}
	return present, moved
}
