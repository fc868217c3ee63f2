package bootstrap

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/config"
	"github.com/bootlet/bootlet/pkg/internal/node"
	"github.com/bootlet/bootlet/pkg/internal/statefile"
)

type phase string

const (
	// Until the pivot every step is simply done again.
	phaseStarted phase = "Started"
	// phasePivoted is written before the temporary control plane goes, so that it never comes back.
	phasePivoted  phase = "Pivoted"
	phaseFinished phase = "Finished"
)

// record is how far this host's bootstrap has come, and with which settings.
type record struct {
	Phase   phase          `json:"phase"`
	Cluster config.Cluster `json:"cluster"`
}

func recordFile() statefile.File[record] {
	return statefile.File[record]{Dir: node.State(), Name: "bootstrap.json", Version: 1}
}

// readRecord gives a blank host a record of the cluster that it is about to start.
func readRecord(cluster config.Cluster) (record, error) {
	kept, err := recordFile().Read()
	if errors.Is(err, fs.ErrNotExist) {
		return record{Phase: phaseStarted, Cluster: cluster}, nil
	} else if err != nil {
		return kept, fmt.Errorf("cannot tell how far this host has come: %w\nrun 'bootlet status' to see what runs, or 'bootlet reset' to start again", err)
	}
	return kept, kept.admits(cluster)
}

// admits lets a mistake be mended until the pivot, except in what etcd's data already depends on.
func (r record) admits(cluster config.Cluster) error {
	before, after := r.Cluster, cluster
	if r.Phase == phaseStarted {
		before, after = identity(before), identity(after)
	}
	changed := differences(before, after)
	if len(changed) == 0 {
		return nil
	}
	return fmt.Errorf("this host has already started cluster %s, with other settings for: %s\n"+
		"give the same settings again, or run 'bootlet reset' to destroy that cluster", r.Cluster.Name, strings.Join(changed, ", "))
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
	all := slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))))
	return slices.DeleteFunc(slices.Compact(all), func(name string) bool { return string(before[name]) == string(after[name]) })
}

func (r *run) reach(reached phase) error {
	r.record = record{Phase: reached, Cluster: r.cluster}
	return recordFile().Write(r.record)
}
