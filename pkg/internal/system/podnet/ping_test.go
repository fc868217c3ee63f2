package podnet

import (
	"fmt"
	"net/netip"
	"testing"
)

func TestEachNodeIsTestedByAsManyOthersAsItTests(t *testing.T) {
	for _, nodes := range []int{1, 2, 4, 50} {
		routeTo := func(i int) peer {
			return peer{pods: netip.MustParsePrefix(fmt.Sprintf("10.244.%d.0/24", i)), node: netip.AddrFrom4([4]byte{192, 0, 2, byte(i)})}
		}
		tested := map[netip.Prefix]int{}
		for own := range nodes {
			routes := []peer{{pods: netip.MustParsePrefix("fd00::/64"), node: netip.MustParseAddr("fd01::1")}}
			for other := nodes - 1; other >= 0; other-- {
				if other != own {
					routes = append(routes, routeTo(other))
				}
			}
			for _, route := range nextPeers(gatewayOf(routeTo(own).pods), routes) {
				tested[route.pods]++
			}
		}
		for i := range nodes {
			if got, want := tested[routeTo(i).pods], min(nodes-1, pathsPerFamily); got != want {
				t.Errorf("node %d of %d is tested by %d, not %d", i, nodes, got, want)
			}
		}
	}
}
