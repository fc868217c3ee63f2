package install

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
)

// Phase is how far a host has come.
type Phase string

// The phases, in order.
const (
	// While a host is Started every step is simply done again.
	Started Phase = "Started"
	// Pivoted is written before the temporary control plane goes, so that it never comes back.
	Pivoted  Phase = "Pivoted"
	Finished Phase = "Finished"
)

// Record is how far this host's set-up has come, and with which settings.
type Record struct {
	Phase   Phase          `json:"phase"`
	Cluster config.Cluster `json:"cluster"`
	// Joined says that the cluster began on another host. Cluster is then only what all nodes share, unless ControlPlane is set.
	Joined       bool `json:"joined,omitempty"`
	ControlPlane bool `json:"controlPlane,omitempty"`
}

// IsWorker reports whether the host has joined a cluster, and has finished no join of its control plane.
func (r Record) IsWorker() bool { return r.Joined && !r.ControlPlane }

// WorkerPart is what a worker's Record may hold of a cluster: the rest may have secrets.
func WorkerPart(cluster config.Cluster) config.Cluster {
	part := cluster.Shared()
	part.Node = cluster.Node
	return part
}

// RecordFile holds this host's Record.
func RecordFile() statefile.File[Record] {
	return statefile.File[Record]{Dir: nodestate.State(), Name: "bootstrap.json", Version: 1}
}

// ReadRecord returns one with no Phase for a blank host.
func ReadRecord() (Record, error) {
	kept, err := RecordFile().Read()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return kept, fmt.Errorf("cannot tell how far this host has come: %w\n"+
			"run 'bootlet diagnose'; on a control-plane node, 'bootlet recover --backup' writes a lost record again", err)
	}
	return kept, nil
}

// Write keeps the record.
func (r Record) Write() error { return RecordFile().Write(r) }

// Cluster is the whole of the cluster's settings, which only a control-plane node has.
func Cluster() (config.Cluster, error) {
	r, err := ReadRecord()
	if err == nil && (r.Phase != Finished || r.IsWorker()) {
		err = errors.New("this host is not a control-plane node\nrun this as root on one")
	}
	return r.Cluster, err
}
