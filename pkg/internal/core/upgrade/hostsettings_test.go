package upgrade

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestASettingThatOftenComesFromAFlagChangesOnlyIfTheFileNamesIt(t *testing.T) {
	current := config.Cluster{
		Profile: config.CIS, Addons: []string{config.LocalStorage}, VirtualIP: "192.0.2.9",
		PodNetwork: config.Addon{Disabled: true}, Firewall: config.Firewall{Disabled: true},
	}
	current.Default(config.Host{Name: "a", IPv4: netip.MustParseAddr("192.0.2.1")})
	for named, want := range map[string]string{
		"": "", "addons": "addons: - local-storage", "virtualIP": "virtualIP: 192.0.2.9 -> unset",
		"podNetwork.disabled": "podNetwork.disabled: true -> unset", "firewall.disabled": "firewall.disabled: true -> unset",
	} {
		file, err := FileFor(config.Cluster{APIVersion: config.APIVersion, Kind: config.Kind}, func(path string) bool { return path == named })
		testutil.NoError(t, err)
		next, err := Reconfigure(current, file)
		testutil.NoError(t, err)
		if got := strings.Join(Diff(current, next), "\n"); got != want {
			t.Errorf("a file that names %q changes %q", named, got)
		}
	}
}

func TestADiffShowsNoPasswordOfARegistryOrAProxy(t *testing.T) {
	after := config.Cluster{Access: config.Access{
		Registries: []config.Registry{{Name: "a.io", Username: "u", Password: "s3cret"}}, Proxy: config.Proxy{URL: "http://u:s3cret@proxy"},
	}}
	want := []string{"registries: + a.io", "proxy.url: unset -> http://***@proxy"}
	if got := Diff(config.Cluster{}, after); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
