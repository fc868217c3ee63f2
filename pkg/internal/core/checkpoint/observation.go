package checkpoint

import "time"

// Health is what the agent knows of a copy's health.
type Health int

// The values of Health. Unknown is never a reason to act.
const (
	Unknown Health = iota
	Healthy
	Unhealthy
)

// Copy is one of the DaemonSet's pods on this node, or a static pod that runs its checkpoint.
type Copy struct {
	UID, Revision string
	// Static says that the copy is a static pod.
	Static bool
	// Listed says that the API has shown this pod.
	Listed bool
	// Terminating says that the pod is being deleted.
	Terminating bool
	// Run identifies its running containers, and is empty unless they all run. After a restart the copy must be proven again.
	Run    string
	Health Health
	// NotAccepting says that the copy is Unhealthy, and accepts no connections on a port that it holds.
	NotAccepting bool
}

// Traits are the properties of a DaemonSet that affect its checkpoint.
type Traits struct {
	// ControlPlane keeps the checkpoint when the pod is gone: the API server that reports this may itself be the checkpoint.
	ControlPlane bool
	// Elected says that the component works only while it holds a leader lease.
	Elected bool
	// Exclusive says that the pod holds a host port, and so cannot run beside its static pod.
	Exclusive bool
	// Slowness multiplies the times that a copy gets to become healthy. Zero counts as one.
	Slowness int
}

// LeaderProbe is the result of the controller's test of whether a leader on this node does its work, and when that test began.
type LeaderProbe struct {
	Working bool
	Began   time.Time
}

// Observation is what the agent knows about one DaemonSet on its node.
type Observation struct {
	Traits
	History History
	// RuntimeKnown is false when the query of the container runtime failed.
	RuntimeKnown bool
	// Copies lists the DaemonSet's pods oldest first, and any static pods.
	Copies []Copy
	// Absent means that the API has just answered, and has no such pod for this node.
	Absent bool
	// RoleLost means that another node's API server has just confirmed that this is no control-plane node.
	RoleLost bool
	// Active is the revision whose static pod is in place, if any.
	Active      string
	LeaderProbe LeaderProbe
}

// hasLeftNode reports whether the DaemonSet no longer runs here. For the control plane, the node has lost its role.
// For another DaemonSet, the API confirms that it has no pod on this node.
func (o Observation) hasLeftNode() bool {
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

// Actions is what the agent must bring about. It saves the history to disk before it does the rest.
type Actions struct {
	History History
	// SourcePod is the UID of the pod from which the current checkpoint is saved and refreshed.
	SourcePod string
	// Active is the revision that should run as a static pod, if any.
	Active string
	// Stop lists the UIDs of the copies whose containers must be stopped.
	Stop  []string
	Gates []Gate
	// Settled means that the only copy is a proven pod, and that its checkpoint is saved.
	Settled bool
}

// State is what Decide keeps in memory between calls. Losing it only restarts its timers.
type State struct {
	runs map[string]runHealth
	// Each of these is zero while its condition is false.
	unservedSince, absentSince, staticDownSince time.Time
	// A leader probe counts only if it began after the running revisions last changed.
	running      runningRevisions
	runningSince time.Time
	// restarts counts how often the static pod has failed to become healthy.
	restarts int
	// portsReleasedFor is the UID of the pod for which the static pod last released its host ports.
	portsReleasedFor string
	portsReleasedAt  time.Time
}

// runningRevisions holds the current revision, whether it has run at any time, and the other revisions that run.
type runningRevisions struct {
	current, others string
	hasRun          bool
}

// runHealth is the health history of one copy since its containers last started.
type runHealth struct {
	id     string
	health Health
	since  time.Time
	proven bool
	// notAcceptingSince is zero while the copy accepts connections.
	notAcceptingSince time.Time
	// orphanedSince is since when the copy has been a static pod with no manifest.
	orphanedSince time.Time
}
