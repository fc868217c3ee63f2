package seat

import "time"

// Policy holds the node's timeouts and failure limits for kubelets.
type Policy struct {
	// StartDeadline is how long a kubelet may take to answer /healthz for the first time.
	StartDeadline time.Duration
	// HangTimeout is how long a serving kubelet may leave /healthz unanswered, and how long a runner may take to start one.
	HangTimeout time.Duration
	// MaxFailures failures within FailureWindow quarantine a pod, and put a system kubelet behind the other fallbacks.
	MaxFailures   int
	FailureWindow time.Duration
}

// Observation is what the caller of Decide knows about the node.
type Observation struct {
	// Candidates are those whose runners are alive. The system kubelet's revisions are in order of preference.
	Candidates []Candidate
	Host       HostStatus
	Event      Event
}

// HostStatus holds the conditions of the host under which a failure does not count against a kubelet.
type HostStatus struct {
	RuntimeDown  bool
	ShuttingDown bool
}

// EventType says what has happened to a kubelet, or to kubelet.service.
type EventType int

// The event types. All but the last two are about the holder of one term.
const (
	NoEvent EventType = iota
	// Started means that the kubelet's process exists.
	Started
	// BecameHealthy means that the kubelet has answered /healthz for the first time.
	BecameHealthy
	// Unresponsive means that the kubelet has not answered /healthz for the event's Silence.
	Unresponsive
	// Exited means that the kubelet has exited, or could not be started.
	Exited
	// Left means that the holder's runner was asked to stop.
	Left
	// Proven means that the kubelet has passed its trial, and its revision is checkpointed.
	Proven
	// FailedTrial means that the kubelet answers /healthz, but has failed its trial.
	FailedTrial
	// FailedProbation means that a proven kubelet harms pods, and that its revision is no longer checkpointed.
	FailedProbation
	// UnitStopped and UnitStarted mean that kubelet.service was stopped or started.
	UnitStopped
	UnitStarted
)

// Event is something that has happened, and that only the caller of Decide knows.
type Event struct {
	Type EventType
	// Term is that of the holder which the event is about.
	Term Instant
	// Detail says how the kubelet exited or failed.
	Detail string
	// FromOutside says that a signal has ended or suspended the kubelet, which may have nothing to do with its revision.
	FromOutside bool
	// Silence is how long the kubelet has not answered /healthz.
	Silence time.Duration
	// WaitingForCPU is the part of Silence in which the kubelet was waiting for a CPU or a disk.
	WaitingForCPU time.Duration
}

// Actions is what the caller must do next. Starting a kubelet is not among them: each runner watches the state, and the
// holder's runner stops the previous kubelet and starts its own.
type Actions struct {
	// Kill asks the caller to kill the kubelet, which hangs and would not react to a request to stop.
	Kill bool
	// Recheck asks for another decision soon, since time alone may change it.
	Recheck bool
}
