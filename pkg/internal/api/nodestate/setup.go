package nodestate

import (
	"errors"
	"io/fs"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
)

// Phase is how far a host's set-up has progressed.
type Phase string

// The phases, in order.
const (
	// Started means that set-up has begun. A rerun in this phase repeats every step.
	Started Phase = "Started"
	// Pivoted is written before the temporary control plane is removed, so that a rerun does not start it again.
	Pivoted  Phase = "Pivoted"
	Finished Phase = "Finished"
)

// SetupState records how far this host's set-up has progressed, and with which settings.
type SetupState struct {
	Phase   Phase          `json:"phase"`
	Cluster config.Cluster `json:"cluster"`
	// Joined says that the cluster began on another host. Cluster is then only what all nodes share, unless ControlPlane is set.
	Joined bool `json:"joined,omitempty"`
	// ControlPlane says that a join of the control plane has finished. It is false on the first node, so use Role.
	ControlPlane bool `json:"controlPlane,omitempty"`
}

// Role is what bootlet has set a host up as, whether or not that is finished.
type Role int

const (
	// Blank is a host that bootlet has not begun to set up. That includes an adopted node: see Settings.Adopted.
	Blank Role = iota
	// Worker has joined a cluster, and has finished no join of its control plane.
	Worker
	// ControlPlane has begun a cluster, or has finished a join of its control plane.
	ControlPlane
)

// Role returns the host's role.
func (s SetupState) Role() Role {
	switch {
	case s.Joined && !s.ControlPlane:
		return Worker
	case s.Phase == "":
		return Blank
	}
	return ControlPlane
}

// IsFinishedControlPlane reports whether the host is a control-plane node whose set-up is finished.
func (s SetupState) IsFinishedControlPlane() bool {
	return s.Role() == ControlPlane && s.Phase == Finished
}

// WorkerPart returns the cluster settings that a worker may store: the shared ones, its own and the Access. The rest is secret.
func WorkerPart(cluster config.Cluster) config.Cluster {
	part := cluster.Shared()
	part.Node, part.Access = cluster.Node, cluster.Access
	return part
}

// SetupFile returns the state file that holds the node's SetupState.
func (n Node) SetupFile() statefile.File[SetupState] {
	return statefile.File[SetupState]{Dir: n.StateDirs(), Name: "bootstrap.json", Version: 1}
}

// Setup reads the node's SetupState. A missing file gives a Blank one, and a damaged file an error.
func (n Node) Setup() (SetupState, error) {
	setup, err := n.SetupFile().Read()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return setup, hint.Errorf("cannot tell how far this host is set up: %w", err).
			Fix("run 'bootlet diagnose'; on a control-plane node, 'bootlet recover --backup' writes a lost record again")
	}
	return setup, nil
}

// Cluster reads the whole of the cluster's settings, which only a finished control-plane node has.
func (n Node) Cluster() (config.Cluster, error) {
	setup, err := n.Setup()
	if err == nil && !setup.IsFinishedControlPlane() {
		err = hint.Errorf("this host is not a control-plane node").Fix("run this as root on one")
	}
	return setup.Cluster, err
}
