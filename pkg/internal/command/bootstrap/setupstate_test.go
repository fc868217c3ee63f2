package bootstrap

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
)

func testCluster(t *testing.T) config.Cluster {
	t.Helper()
	cluster := config.Cluster{Node: config.Node{Name: "cp-1", Addresses: []string{"192.0.2.10"}}}
	cluster.Default(config.Host{})
	if err := cluster.Validate(); err != nil {
		t.Fatal(err)
	}
	return cluster
}

func TestWhatASecondRunMayChange(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*config.Cluster)
		// The fields that are refused before the pivot, and from then on.
		before, after string
	}{
		"nothing":          {func(*config.Cluster) {}, "", ""},
		"a corrected flag": {func(c *config.Cluster) { c.APIServer.ExtraArgs = []string{"--v=2"} }, "", "apiServer"},
		"a label":          {func(c *config.Cluster) { c.Node.Labels = map[string]string{"a": "b"} }, "", "node"},
		"the node's name":  {func(c *config.Cluster) { c.Node.Name = "cp-2" }, "node", "node"},
		"a range and an address": {func(c *config.Cluster) {
			c.Network.PodCIDRs, c.Node.Addresses = []string{"10.9.0.0/16"}, []string{"192.0.2.11"}
		}, "network, node", "network, node"},
	} {
		byPhase := map[nodestate.Phase]string{nodestate.Started: c.before, nodestate.Pivoted: c.after, nodestate.Finished: c.after}
		for reached, refused := range byPhase {
			// An earlier run's settings are always read from JSON.
			var stored nodestate.SetupState
			data, err := json.Marshal(nodestate.SetupState{Phase: reached, Cluster: testCluster(t)})
			if err != nil || json.Unmarshal(data, &stored) != nil {
				t.Fatalf("the record cannot be stored: %v", err)
			}
			cluster := testCluster(t)
			c.change(&cluster)
			err = checkSettingsChange(stored, cluster)
			if (err == nil) != (refused == "") || err != nil && !strings.Contains(err.Error(), "for: "+refused+"\n") {
				t.Errorf("%s, when %s: got %v, want %q refused", name, reached, err, refused)
			}
		}
	}
}

func TestResetIsAdvisedOnlyWhereNoOtherWayExists(t *testing.T) {
	addFlag := func(c *config.Cluster) { c.APIServer.ExtraArgs = []string{"--v=2"} }
	limitPods := func(c *config.Cluster) { c.Kubelet.Config = []byte(`{"maxPods":9}`) }
	for name, c := range map[string]struct {
		phase  nodestate.Phase
		change func(*config.Cluster)
		want   string
	}{
		"a flag":           {nodestate.Finished, addFlag, "bootlet upgrade --config"},
		"a flag, midway":   {nodestate.Pivoted, addFlag, "bootlet upgrade --config"},
		"the version":      {nodestate.Finished, func(c *config.Cluster) { c.KubernetesVersion = "1.34.0" }, "bootlet upgrade"},
		"a label":          {nodestate.Finished, func(c *config.Cluster) { c.Node.Labels = map[string]string{"a": "b"} }, "kubectl label"},
		"an address":       {nodestate.Finished, func(c *config.Cluster) { c.Node.Addresses = []string{"192.0.2.11"} }, "bootlet recover"},
		"a kubelet config": {nodestate.Finished, limitPods, "bootlet upgrade --config"},
		"a range, early":   {nodestate.Started, func(c *config.Cluster) { c.Network.PodCIDRs = []string{"10.9.0.0/16"} }, "bootlet reset"},
	} {
		cluster := testCluster(t)
		c.change(&cluster)
		err := checkSettingsChange(nodestate.SetupState{Phase: c.phase, Cluster: testCluster(t)}, cluster)
		if err == nil || !strings.Contains(err.Error(), c.want) || c.want != "bootlet reset" && strings.Contains(err.Error(), "reset") {
			t.Errorf("%s: got %v, want advice of %q", name, err, c.want)
		}
	}
}
