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
	Host       Host
	News       News
}

// Host holds the conditions of the host under which a failure does not count against a kubelet.
type Host struct {
	RuntimeDown  bool
	ShuttingDown bool
}

// Event says what has happened to a kubelet, or to kubelet.service.
type Event int

// The event types. All but the last two are about the holder of one term.
const (
	Nothing Event = iota
	// Started means that the kubelet's process exists.
	Started
	// Answered means that the kubelet has answered /healthz for the first time.
	Answered
	// Silent means that the kubelet has not answered /healthz for the event's Silence.
	Silent
	// Exited means that the kubelet has exited, or could not be started.
	Exited
	// Left means that the holder's runner was asked to stop.
	Left
	// Proven means that the kubelet has passed its trial, and its revision is checkpointed.
	Proven
	// FailedTrial means that the kubelet answers /healthz, but has failed its trial.
	FailedTrial
	// UnitStopped and UnitStarted mean that kubelet.service was stopped or started.
	UnitStopped
	UnitStarted
)

// News is something that has happened, and that only the caller of Decide knows.
type News struct {
	Event Event
	// Tenure is that of the holder which the event is about.
	Tenure Instant
	// Detail says how the kubelet exited or failed.
	Detail string
	// Silence is how long the kubelet has not answered /healthz.
	Silence time.Duration
	// Starved is the part of Silence in which the kubelet was waiting for a CPU or a disk.
	Starved time.Duration
}

// Actions is what the caller must do next. Starting a kubelet is not among them: each runner watches the state, and the
// holder's runner stops the previous kubelet and starts its own.
type Actions struct {
	// Kill asks the caller to kill the kubelet, which hangs and would not react to a request to stop.
	Kill bool
	// Recheck asks for another decision soon, since time alone may change it.
	Recheck bool
}
