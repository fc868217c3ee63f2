package nodestate

import (
	"net"
	"net/netip"
	"slices"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
)

// Moved reports whether one of the node's addresses is on none of the host's interfaces any more.
// present is then Addresses with each lost one replaced by the host's address of that family.
// An adopted node never moves, nor does a host that has no address to offer: its network may be starting.
func (s Settings) Moved() (present []string, moved bool) {
	interfaces, err := net.InterfaceAddrs()
	if err != nil {
		return s.Addresses, false
	}
	var held []netip.Addr
	for _, address := range interfaces {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil {
			held = append(held, prefix.Addr())
		}
	}
	return s.movedTo(config.DetectHost(), held)
}

func (s Settings) movedTo(host config.Host, held []netip.Addr) (present []string, moved bool) {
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
