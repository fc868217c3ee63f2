package checkpoint

import "time"

// Health is what the agent knows of a copy's health.
type Health int

// Unknown is never a reason to act.
const (
	Unknown Health = iota
	Healthy
	Unhealthy
)

// Copy is one of the DaemonSet's pods on this node, or a static pod that stands in for them.
type Copy struct {
	UID, Revision string
	StandIn       bool
	// Listed means that the API has shown this pod; Leaving, that it is being deleted.
	Listed, Leaving bool
	// Run identifies its running containers, and is empty unless they all run. Proof holds for one Run.
	Run    string
	Health Health
	// Deaf means that it is Unhealthy, and holds a port on which nobody accepts connections.
	Deaf bool
}

// Traits are what differs between DaemonSets.
type Traits struct {
	// ControlPlane checkpoints outlive their pods: the API that reports a pod absent may be the checkpoint.
	ControlPlane bool
	// Elected components do their work only while they hold a lease.
	Elected bool
	// Exclusive pods hold a host port, and cannot run beside their stand-in.
	Exclusive bool
	// Slowness multiplies the times that a copy gets to become healthy. Zero counts as one.
	Slowness int
}

// Verdict is the controller's finding on whether a leader on this node works.
type Verdict struct {
	Working bool
	Began   time.Time
}

// Observation is what the agent sees.
type Observation struct {
	Traits
	Ledger Ledger
	// RuntimeKnown is false when the runtime could not be asked.
	RuntimeKnown bool
	// Copies lists the DaemonSet's pods oldest first, and any stand-ins.
	Copies []Copy
	// Absent means that the API has just answered, and has no such pod for this node.
	Absent bool
	// RoleLost means that another node's API server has just confirmed that this is no control-plane node.
	RoleLost bool
	// Active is the revision whose static pod is in place, if any.
	Active  string
	Verdict Verdict
}

// left reports whether the DaemonSet has left this node.
func (o Observation) left() bool {
	if o.ControlPlane {
		return o.RoleLost
	}
	return o.Absent
}

// Gate is the readiness gate that a pod should have.
type Gate struct {
	UID    string
	Proven bool
}

// Actions is what should be true next. The caller makes the ledger durable first.
type Actions struct {
	Ledger Ledger
	// Keep is the pod from which Ledger.Current is taken, and refreshed.
	Keep string
	// Active is the revision that should run as a static pod, if any.
	Active string
	// Stop lists copies whose containers must end.
	Stop  []string
	Gates []Gate
	// Settled means that a proven pod serves, alone, and is remembered.
	Settled bool
}

// State is the agent's memory between decisions. Losing it only starts its clocks again.
type State struct {
	runs map[string]run
	// Each of these is zero while its condition does not hold.
	unservedSince, absentSince, activeSince time.Time
	// A verdict counts only if its test began after the lineup last changed.
	lineup      lineup
	lineupSince time.Time
	// restarts counts how often the stand-in has failed to come up.
	restarts int
	// gaveWayTo is the pod for which an exclusive stand-in last stepped aside.
	gaveWayTo string
	gaveWayAt time.Time
}

// lineup is the current revision, whether it has been seen to run, and the others that run.
type lineup struct {
	current, rivals string
	hasRun          bool
}

// run is the history of one copy's containers.
type run struct {
	id     string
	health Health
	since  time.Time
	proven bool
	// deafSince is zero unless the copy is Deaf.
	deafSince time.Time
	// strayed is when it was first seen as a stand-in that nobody wants.
	strayed time.Time
}
