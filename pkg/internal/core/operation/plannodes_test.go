package operation

import (
	"net/netip"
	"slices"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestOnlyTheNodesThatLackASettingGetAStep(t *testing.T) {
	applied := config.Cluster{KubernetesVersion: "1.34.3", Profile: config.Standard}
	applied.Default(config.Host{Name: "cp", IPv4: netip.MustParseAddr("192.0.2.1")})
	digest, installed := applied.NodeSettings().Digest(), applied.RuntimeVersions()
	try := "Try " + installed.String() + " on "
	for name, c := range map[string]struct {
		change func(next *config.Cluster, workers []Node)
		want   []string
	}{
		"nothing": {func(*config.Cluster, []Node) {}, nil},
		"another containerd": {
			func(next *config.Cluster, _ []Node) { next.ContainerRuntime.ContainerdVersion = "2.3.8" },
			[]string{"Try containerd 2.3.8 and runc " + installed.Runc + " on own"},
		},
		"a mirror": {
			func(next *config.Cluster, _ []Node) { next.Registries = []config.Registry{{Name: "a.io"}} },
			[]string{"Apply the settings on cp", try + "own", "Apply the settings on the workers"},
		},
		"the firewall": {
			func(next *config.Cluster, _ []Node) { next.Firewall.Disabled = true },
			[]string{"Apply the settings on cp", "Apply the settings on the workers"},
		},
		"an add-on": {func(next *config.Cluster, _ []Node) { next.Addons = []string{config.MetricsServer} }, []string{"Update the add-ons"}},
		"an add-on, after its mirror": {
			func(next *config.Cluster, _ []Node) {
				next.Addons, next.Registries = []string{config.LocalStorage}, []config.Registry{{Name: "docker.io"}}
			}, []string{"Apply the settings on cp", try + "own", "Apply the settings on the workers", "Update the add-ons"},
		},
		"no policies, before their rules": {
			func(next *config.Cluster, _ []Node) { next.NetworkPolicy.Disabled = true },
			[]string{"Update the add-ons", "Apply the settings on cp", "Apply the settings on the workers"},
		},
		"a worker that was away": {
			func(_ *config.Cluster, workers []Node) { workers[1].SettingsDigest = "older" }, []string{"Apply the settings on the workers"},
		},
		"a runtime that was away": {
			func(_ *config.Cluster, workers []Node) {
				workers[0].Runtime = &config.RuntimeVersions{Containerd: "2.1.9"}
			}, []string{try + "own"},
		},
	} {
		nodes := []Node{
			{Name: "cp", ControlPlane: true, SettingsDigest: digest}, {Name: "own", Runtime: &installed, SettingsDigest: digest},
			{Name: "hosts", SettingsDigest: digest},
		}
		next := applied
		c.change(&next, nodes[1:])
		p := planner{ClusterState: ClusterState{Settings: Settings{Applied: applied}, Nodes: nodes}}
		p.controlPlane, p.workers = []string{"cp"}, []string{"hosts", "own"}
		p.addHostSteps(next, false)
		var got []string
		for _, step := range p.Steps {
			got = append(got, step.Name)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: the steps are %q", name, got)
		}
	}
}

func TestAFirewallMustAllowEveryNode(t *testing.T) {
	p := planner{ClusterState: ClusterState{Nodes: []Node{{Name: "near", Address: "192.0.2.1"}, {Name: "far", Address: "198.51.100.1"}}}}
	testutil.NoError(t, p.checkAllowFrom(config.Firewall{}))
	testutil.NoError(t, p.checkAllowFrom(config.Firewall{AllowFrom: []string{"192.0.2.0/24", "198.51.100.0/24"}}))
	testutil.ErrorContains(t, p.checkAllowFrom(config.Firewall{AllowFrom: []string{"192.0.2.0/24"}}), "node far")
}
