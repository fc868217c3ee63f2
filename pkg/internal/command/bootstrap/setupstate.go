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
func (b *bootstrapper) readSetup() (nodestate.SetupState, error) {
	stored, err := b.Node.Setup()
	switch {
	case err != nil:
		return stored, err
	case stored.Role() == nodestate.Blank:
		return nodestate.SetupState{Phase: nodestate.Started, Cluster: b.Cluster}, nil
	case stored.Joined:
		return stored, hint.Errorf("this host has joined cluster %s, and cannot start one", stored.Cluster.Name).
			Fix("to make it blank, take it out with 'bootlet node remove', then run 'bootlet reset'")
	}
	return stored, checkSettingsChange(stored, b.Cluster)
}

// checkSettingsChange refuses settings that differ from an earlier run's.
// Until the pivot, it refuses only changes to immutableSettings, so that a mistake can be corrected.
func checkSettingsChange(setup nodestate.SetupState, cluster config.Cluster) error {
	before, after := setup.Cluster, cluster
	// Either may have been stored by a release with fewer defaults.
	before.Default(config.Host{})
	after.Default(config.Host{})
	if setup.Phase == nodestate.Started {
		before, after = immutableSettings(before), immutableSettings(after)
	}
	changed := strings.Join(changedFields(before, after), ", ")
	if changed == "" {
		return nil
	}
	return hint.Errorf("this host has already started cluster %s, with other settings for: %s", setup.Cluster.Name, changed).
		Fix("%s", strings.Join(settingsChangeAdvice(setup.Phase, before, after), "\n"))
}

// settingsChangeAdvice says how to make a refused change.
// It suggests a reset only if the cluster has never served, or no running cluster can make the change.
func settingsChangeAdvice(phase nodestate.Phase, before, after config.Cluster) []string {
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

// immutableSettings returns the settings that etcd's data depends on from the first start.
func immutableSettings(c config.Cluster) config.Cluster {
	return config.Cluster{Network: c.Network, Node: config.Node{Name: c.Node.Name, Addresses: c.Node.Addresses}}
}

// changedFields returns the names of the top-level fields that differ.
func changedFields(a, b config.Cluster) []string {
	fields := func(c config.Cluster) (byName map[string]json.RawMessage) {
		data, _ := json.Marshal(c) // a validated Cluster always marshals
		_ = json.Unmarshal(data, &byName)
		return byName
	}
	before, after := fields(a), fields(b)
	all := sets.List(sets.KeySet(before).Union(sets.KeySet(after)))
	return slices.DeleteFunc(all, func(name string) bool { return bytes.Equal(before[name], after[name]) })
}

// writePhase stores how far the set-up has come.
func (b *bootstrapper) writePhase(reached nodestate.Phase) error {
	b.setup = nodestate.SetupState{Phase: reached, Cluster: b.Cluster}
	return b.Node.SetupFile().Write(b.setup)
}
