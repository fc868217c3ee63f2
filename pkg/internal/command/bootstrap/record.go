package bootstrap

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/upgrade"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// readSetup reads the host's SetupState. A blank host gets one for the cluster that it is about to start.
func (r *run) readSetup() (nodestate.SetupState, error) {
	kept, err := r.Node.Setup()
	switch {
	case err != nil:
		return kept, err
	case kept.Role() == nodestate.Blank:
		return nodestate.SetupState{Phase: nodestate.Started, Cluster: r.Cluster}, nil
	case kept.Joined:
		return kept, hint.Errorf("this host has joined cluster %s, and cannot start one", kept.Cluster.Name).
			Fix("to make it blank, take it out with 'bootlet node remove', then run 'bootlet reset'")
	}
	return kept, admits(kept, r.Cluster)
}

// admits lets a mistake be mended until the pivot, except in what etcd's data already depends on.
func admits(r nodestate.SetupState, cluster config.Cluster) error {
	before, after := r.Cluster, cluster
	// Either may have been stored by a release with fewer defaults.
	before.Default(config.Host{})
	after.Default(config.Host{})
	if r.Phase == nodestate.Started {
		before, after = identity(before), identity(after)
	}
	changed := differences(before, after)
	if len(changed) == 0 {
		return nil
	}
	return hint.Errorf("this host has already started cluster %s, with other settings for: %s", r.Cluster.Name, strings.Join(changed, ", ")).
		Fix("%s", strings.Join(advice(r.Phase, before, after), "\n"))
}

// advice names a reset only for a cluster that has never served, or for what no running cluster can change.
func advice(phase nodestate.Phase, before, after config.Cluster) []string {
	if phase == nodestate.Started {
		return []string{"give the same settings again, or run 'bootlet reset' to destroy that unfinished cluster"}
	}
	lines := upgrade.Advice(before, after)
	if phase == nodestate.Pivoted {
		lines = slices.Insert(lines, 0, "first finish it, with the settings that it began with; then:")
	}
	if !slices.Equal(before.Network.PodCIDRs, after.Network.PodCIDRs) || before.Network.DNSDomain != after.Network.DNSDomain {
		lines = append(lines, "to begin a new cluster, run 'bootlet reset', which destroys this one and its data")
	}
	return lines
}

func identity(c config.Cluster) config.Cluster {
	return config.Cluster{Network: c.Network, Node: config.Node{Name: c.Node.Name, Addresses: c.Node.Addresses}}
}

// differences names the top-level fields that differ.
func differences(a, b config.Cluster) []string {
	fields := func(c config.Cluster) (byName map[string]json.RawMessage) {
		data, _ := json.Marshal(c) // a validated Cluster always marshals
		_ = json.Unmarshal(data, &byName)
		return byName
	}
	before, after := fields(a), fields(b)
	all := sets.List(sets.KeySet(before).Union(sets.KeySet(after)))
	return slices.DeleteFunc(all, func(name string) bool { return bytes.Equal(before[name], after[name]) })
}

func (r *run) reach(reached nodestate.Phase) error {
	r.setup = nodestate.SetupState{Phase: reached, Cluster: r.Cluster}
	return r.Node.SetupFile().Write(r.setup)
}
