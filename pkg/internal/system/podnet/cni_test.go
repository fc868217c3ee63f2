package podnet

import (
	"net/netip"
	"strings"
	"testing"
)

func TestTheConfListHasARangeAndARouteForEachFamily(t *testing.T) {
	data, err := renderConfList([]netip.Prefix{netip.MustParsePrefix("10.244.1.0/24"), netip.MustParsePrefix("fd00:0:0:1::/64")}, 1450)
	if err != nil {
		t.Fatal(err)
	}
	got := strings.Join(strings.Fields(string(data)), "")
	for _, want := range []string{
		`"ranges":[[{"subnet":"10.244.1.0/24"}],[{"subnet":"fd00:0:0:1::/64"}]]`,
		`"routes":[{"dst":"0.0.0.0/0"},{"dst":"::/0"}]`,
		`"ipMasq":false`, `"mtu":1450`, `{"type":"portmap","capabilities":{"portMappings":true}}`,
	} {
		if !strings.Contains(got, want) {
			t.Errorf("%s lacks %s", got, want)
		}
	}
}
