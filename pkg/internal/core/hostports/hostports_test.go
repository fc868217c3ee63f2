package hostports

import (
	"net/netip"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
)

func TestFor(t *testing.T) {
	for name, c := range map[string]struct {
		change       func(*config.Cluster)
		controlPlane bool
		want         string
	}{
		"control plane": {func(*config.Cluster) {}, true, "TCP 2379, 2380, 6443, 10250, 10271 and UDP 10272, and forwarding for 10.244.0.0/16"},
		"worker":        {func(*config.Cluster) {}, false, "TCP 10250 and UDP 10272, and forwarding for 10.244.0.0/16"},
		"external etcd, own network": {
			func(c *config.Cluster) { c.Etcd.External, c.PodNetwork.Disabled = &config.ExternalEtcd{}, true }, true, "TCP 6443, 10250, 10271",
		},
		"some sources": {
			func(c *config.Cluster) { c.Firewall.AllowFrom = []string{"192.0.2.0/24"} }, false,
			"TCP 10250 and UDP 10272 from 192.0.2.0/24, 10.244.0.0/16, and forwarding for 10.244.0.0/16",
		},
		"disabled":   {func(c *config.Cluster) { c.Firewall.Disabled = true }, true, ""},
		"no profile": {func(c *config.Cluster) { c.Profile = "" }, true, ""},
	} {
		cluster := config.Cluster{Profile: config.Standard}
		cluster.Default(config.Host{IPv4: netip.MustParseAddr("192.0.2.1")})
		c.change(&cluster)
		rules := For(cluster, c.controlPlane)
		if rules.OpensPorts() != (c.want != "") || c.want != "" && rules.String() != c.want {
			t.Errorf("%s: opens %t: %s", name, rules.OpensPorts(), rules)
		}
		if rules.OfFamily(false).OpensPorts() {
			t.Errorf("%s: an IPv4 cluster opens ports to IPv6", name)
		}
	}
}
