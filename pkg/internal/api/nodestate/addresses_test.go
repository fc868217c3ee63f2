package nodestate

import (
	"net/netip"
	"slices"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
)

func TestChangedAddresses(t *testing.T) {
	v4, v6, second := netip.MustParseAddr("10.0.0.9"), netip.MustParseAddr("fd00::9"), netip.MustParseAddr("192.168.1.1")
	dual := config.Host{IPv4: v4, IPv6: v6}
	for name, test := range map[string]struct {
		settings Settings
		host     config.Host
		want     []string
		moved    bool
	}{
		"in place":                   {Settings{Addresses: []string{"10.0.0.9"}}, dual, []string{"10.0.0.9"}, false},
		"on a second interface":      {Settings{Addresses: []string{"192.168.1.1"}}, dual, []string{"192.168.1.1"}, false},
		"both families, in order":    {Settings{Addresses: []string{"fd00::1", "10.0.0.1"}}, dual, []string{"fd00::9", "10.0.0.9"}, true},
		"one family keeps its own":   {Settings{Addresses: []string{"192.168.1.1", "fd00::1"}}, dual, []string{"192.168.1.1", "fd00::9"}, true},
		"the network is not up":      {Settings{Addresses: []string{"10.0.0.1"}}, config.Host{}, []string{"10.0.0.1"}, false},
		"only the other family is":   {Settings{Addresses: []string{"10.0.0.1"}}, config.Host{IPv6: v6}, []string{"10.0.0.1"}, false},
		"kubeadm's node is left out": {Settings{Addresses: []string{"10.0.0.1"}, Adoption: &Adoption{}}, dual, []string{"10.0.0.1"}, false},
	} {
		present, moved := test.settings.changedAddressesOn(test.host, []netip.Addr{v4, v6, second})
		if moved != test.moved || !slices.Equal(present, test.want) {
			t.Errorf("%s: got %v, %t; want %v, %t", name, present, moved, test.want, test.moved)
		}
	}
}
