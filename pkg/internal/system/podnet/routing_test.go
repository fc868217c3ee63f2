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
			hops = append(hops, kernelRoute{netip.MustParsePrefix(r.CIDR), netip.MustParseAddr(r.Via)})
		}
		return hops
	}
	for name, c := range map[string]struct {
		routes, have, set, remove []Route
		unknown                   bool
		problem                   string
	}{
		"new node":         {routes: []Route{{"a", "10.244.1.0/24", "192.0.2.1"}, b, b6}, set: []Route{b, b6}},
		"already right":    {routes: []Route{b}, have: []Route{b}},
		"node moved":       {routes: []Route{bMoved}, have: []Route{b}, set: []Route{bMoved}},
		"node gone":        {have: []Route{b}, remove: []Route{b}},
		"routes unknown":   {have: []Route{b}, unknown: true},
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
				ClusterCIDRs: []string{"10.244.0.0/16", "fd00::/56"}, Routes: c.routes, RoutesKnown: !c.unknown,
			}
			n, err := parseNetwork(config)
			if err != nil {
				t.Fatal(err)
			}
			set, remove, err := planRoutes(n, config, hops(c.have))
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
