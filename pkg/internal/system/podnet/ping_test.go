package podnet

import (
	"fmt"
	"net/netip"
	"testing"
)

func TestEachNodeIsTestedByAsManyOthersAsItTests(t *testing.T) {
	for _, nodes := range []int{1, 2, 4, 50} {
		routeTo := func(i int) kernelRoute {
			return kernelRoute{to: netip.MustParsePrefix(fmt.Sprintf("10.244.%d.0/24", i)), via: netip.AddrFrom4([4]byte{192, 0, 2, byte(i)})}
		}
		tested := map[netip.Prefix]int{}
		for own := range nodes {
			routes := []kernelRoute{{to: netip.MustParsePrefix("fd00::/64"), via: netip.MustParseAddr("fd01::1")}}
			for other := nodes - 1; other >= 0; other-- {
				if other != own {
					routes = append(routes, routeTo(other))
				}
			}
			for _, route := range nextRoutes(gatewayOf(routeTo(own).to), routes) {
				tested[route.to]++
			}
		}
		for i := range nodes {
			if got, want := tested[routeTo(i).to], min(nodes-1, pathsPerFamily); got != want {
				t.Errorf("node %d of %d is tested by %d, not %d", i, nodes, got, want)
			}
		}
	}
}
