package seat

import "time"

// Policy is how patient the node is.
type Policy struct {
	// StartDeadline is how long a kubelet may take to answer /healthz for the first time.
	StartDeadline time.Duration
	HangTimeout   time.Duration
	MaxFailures   int
	FailureWindow time.Duration
}

// Observation is what one participant sees.
type Observation struct {
	// Candidates are the living ones. The system kubelet's come best first.
	Candidates []Candidate
	Host       Host
	News       News
}

// Host is the trouble that is no kubelet's fault.
type Host struct {
	RuntimeDown  bool
	ShuttingDown bool
}

// Event is the kind of a piece of News.
type Event int

// The events. All but the last two concern one tenure.
const (
	Nothing Event = iota
	// Started: the kubelet's process exists.
	Started
	// Answered: it has answered /healthz.
	Answered
	// Silent: it has not answered for News.Silence.
	Silent
	// Exited: it is gone, or could not be started.
	Exited
	// Left: its runner is asked to stop.
	Left
	// Proven: its revision is checkpointed.
	Proven
	// FailedTrial: it answers, and does not do its work.
	FailedTrial
	// UnitStopped and UnitStarted follow kubelet.service.
	UnitStopped
	UnitStarted
)

// News is what only this participant knows.
type News struct {
	Event  Event
	Tenure Instant
	// Detail says how the kubelet exited or failed.
	Detail string
	// Starved is the part of Silence in which the kubelet was waiting for a CPU or a disk.
	Silence, Starved time.Duration
}

// Actions is what the caller does next. Runners act on the state itself: the holder's runner
// ends the kubelet before it and starts its own.
type Actions struct {
	// Kill ends the kubelet at once: it would not react to a request.
	Kill bool
	// Recheck asks for another decision soon, since time alone may change it.
	Recheck bool
}
