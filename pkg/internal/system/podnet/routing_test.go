package podnet

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestPlanRoutes(t *testing.T) {
	b := Route{"b", "10.244.2.0/24", "192.0.2.2"}
	bMoved := Route{"b", "10.244.2.0/24", "192.0.2.9"}
	b6 := Route{"b", "fd00:0:0:2::/64", "2001:db8::2"}
	hops := func(routes []Route) (hops []kernelRoute) {
		for _, r := range routes {
			hops = append(hops, kernelRoute{to: netip.MustParsePrefix(r.CIDR), via: netip.MustParseAddr(r.Via)})
		}
		return hops
	}
	for name, c := range map[string]struct {
		routes, have, set, remove []Route
		problem                   string
	}{
		"new node":         {routes: []Route{{"a", "10.244.1.0/24", "192.0.2.1"}, b, b6}, set: []Route{b, b6}},
		"already right":    {routes: []Route{b}, have: []Route{b}},
		"node moved":       {routes: []Route{bMoved}, have: []Route{b}, set: []Route{bMoved}},
		"node gone":        {have: []Route{b}, remove: []Route{b}},
		"same range twice": {routes: []Route{b, {"c", b.CIDR, "192.0.2.3"}}, set: []Route{b}, problem: "another node has the same range"},
		"foreign range":    {routes: []Route{{"c", "198.51.100.0/24", "192.0.2.3"}, b}, set: []Route{b}, problem: "outside the cluster's"},
		"wider range":      {routes: []Route{{"c", "10.244.0.0/14", "192.0.2.3"}}, problem: "outside the cluster's"},
		"own range":        {routes: []Route{{"c", "10.244.1.0/25", "192.0.2.3"}}, problem: "overlaps this node's"},
		"own address":      {routes: []Route{{"c", b.CIDR, "192.0.2.1"}}, problem: "the address is this node's"},
		"mixed families":   {routes: []Route{{"c", b.CIDR, b6.Via}}, problem: "of one family"},
	} {
		t.Run(name, func(t *testing.T) {
			config := Config{
				Node: "a", Addresses: []string{"192.0.2.1"}, NodeCIDRs: []string{"10.244.1.0/24"},
				ClusterCIDRs: []string{"10.244.0.0/16", "fd00::/56"}, Routes: c.routes,
			}
			n, err := parseNetwork(config)
			if err != nil {
				t.Fatal(err)
			}
			peers, err := parsePeers(n, config)
			for i := range peers {
				peers[i].onLink = true
			}
			set, remove := planRoutes(routesTo(n, peers), hops(c.have))
			if !slices.Equal(set, hops(c.set)) || !slices.Equal(remove, hops(c.remove)) {
				t.Errorf("sets %v and removes %v", set, remove)
			}
			if (err == nil) != (c.problem == "") || (err != nil && !strings.Contains(err.Error(), c.problem)) {
				t.Errorf("got %v, want %q", err, c.problem)
			}
		})
	}
}

func TestMissingRoutesAreUnknownNotEmpty(t *testing.T) {
	holding := func(text string) *corev1.ConfigMap {
		return &corev1.ConfigMap{Data: map[string]string{RoutesKey: text}}
	}
	for _, configMap := range []*corev1.ConfigMap{nil, {}, holding("[{")} {
		if _, err := ParseRoutes(configMap); err == nil {
			t.Errorf("%v is taken for a list", configMap)
		}
	}
	if routes, err := ParseRoutes(holding("[]")); err != nil || len(routes) != 0 {
		t.Errorf("an empty list gives %v, %v", routes, err)
	}
}

func TestAPeerKeepsARouteWhileItChangesItsWay(t *testing.T) {
	n := network{own: []netip.Prefix{netip.MustParsePrefix("10.244.1.0/24")}}
	direct := peer{pods: netip.MustParsePrefix("10.244.2.0/24"), node: netip.MustParseAddr("192.0.2.2"), onLink: true, hasTunnel: true}
	tunneled := direct
	tunneled.tunneled = true
	kinds := func(routes []kernelRoute) (kinds []routeKind) {
		for _, r := range routes {
			kinds = append(kinds, r.kind)
		}
		return kinds
	}
	set, remove := planRoutes(routesTo(n, []peer{tunneled}), routesTo(n, []peer{direct}))
	if !slices.Equal(kinds(set), []routeKind{tunnelRoute, standbyRoute}) || len(remove) > 0 {
		t.Errorf("to the tunnel, it sets %v and removes %v", set, remove)
	}
	set, remove = planRoutes(routesTo(n, []peer{direct}), routesTo(n, []peer{tunneled}))
	if !slices.Equal(kinds(set), []routeKind{directRoute}) || !slices.Equal(kinds(remove), []routeKind{standbyRoute}) {
		t.Errorf("from the tunnel, it sets %v and removes %v", set, remove)
	}
}

func TestChooseWays(t *testing.T) {
	own, other := netip.MustParsePrefix("10.244.2.0/24"), netip.MustParsePrefix("10.244.3.0/24")
	onLink := peer{pods: own, onLink: true, hasTunnel: true}
	type tried = map[netip.Prefix]bool
	for name, c := range map[string]struct {
		peer    peer
		present []peer
		tried   tried
		want    bool
	}{
		"a new peer on the link":    {peer: onLink},
		"behind a router":           {peer: peer{pods: own, hasTunnel: true}, tried: tried{own: false}, want: true},
		"with no tunnel":            {peer: peer{pods: own, onLink: true}, tried: tried{own: true}},
		"found to need it":          {peer: onLink, present: []peer{onLink}, tried: tried{own: true}, want: true},
		"found not to need it":      {peer: onLink, present: []peer{{pods: own, tunneled: true}}, tried: tried{own: false}},
		"after the agent's restart": {peer: onLink, present: []peer{{pods: own, tunneled: true}}, want: true},
		"new on a cloud":            {peer: onLink, tried: tried{other: true}, want: true},
		"new beside a direct one":   {peer: onLink, tried: tried{other: false}},
		"direct and untried":        {peer: onLink, present: []peer{onLink}, tried: tried{other: true}},
	} {
		peers := []peer{c.peer}
		if chooseWays(peers, c.present, c.tried); peers[0].tunneled != c.want {
			t.Errorf("%s: tunneled is %t", name, !c.want)
		}
	}
}

func TestOnlyAnAnswerChangesAPeersWay(t *testing.T) {
	for result, want := range map[probeResult][2]bool{
		{direct: true, tunnel: true}: {false, true}, {direct: true}: {false, true}, {tunnel: true}: {true, true},
	} {
		if tunneled, known := result.choice(); [2]bool{tunneled, known} != want {
			t.Errorf("%+v gives %t, %t", result, tunneled, known)
		}
	}
	if _, known := (probeResult{}).choice(); known {
		t.Error("silence has decided")
	}
}
