// Package seat decides which candidate may be this node's kubelet. It does no I/O.
package seat

import (
	"maps"
	"slices"
	"strings"
	"time"
)

// Instant is a reading of the host's monotonic clock, which all processes share and no time step moves.
type Instant time.Duration

// Since is the time from earlier to i.
func (i Instant) Since(earlier Instant) time.Duration { return time.Duration(i - earlier) }

// Candidate is one kubelet that a living runner offers to run.
type Candidate struct {
	// ID is what failures count against: one revision in one pod, or in the system kubelet.
	ID string `json:"id"`
	// Runner names the offering process, and is never used again.
	Runner string `json:"runner"`
	// Pod is empty for the system kubelet.
	Pod      string `json:"pod,omitempty"`
	Revision string `json:"revision"`
	Version  string `json:"version"`
	// Trial names the try that a revision which is new to the node is permitted.
	Trial string `json:"trial,omitempty"`
}

// SelfHosted reports whether a pod offers the candidate.
func (c Candidate) SelfHosted() bool { return c.Pod != "" }

func (c Candidate) String() string {
	if c.SelfHosted() {
		return "pod " + c.Pod
	}
	return "the system kubelet"
}

// Phase is how far the holder has come.
type Phase string

// The phases, in order.
const (
	Granted  Phase = "Granted"
	Starting Phase = "Starting"
	Serving  Phase = "Serving"
)

// Holder is the candidate that has the seat.
type Holder struct {
	Candidate
	// Tenure tells this turn in the seat from every other, so that late news harms no successor.
	Tenure Instant `json:"tenure"`
	Phase  Phase   `json:"phase"`
	Since  Instant `json:"since"`
}

// Record is what is known of one candidate.
type Record struct {
	// Arrival orders pods. It outlives a reboot, as Quarantined and Failure do.
	Arrival     int       `json:"arrival"`
	Quarantined bool      `json:"quarantined,omitempty"`
	Failure     string    `json:"failure,omitempty"`
	Failures    []Instant `json:"failures,omitempty"`
	// FailedRunner is the runner under which the last failure happened.
	FailedRunner string `json:"failedRunner,omitempty"`
	// Trial is the one under which the candidate last arrived.
	Trial string `json:"trial,omitempty"`
	// Proven holds from the candidate's checkpoint until its next failure.
	Proven bool `json:"proven,omitempty"`
}

// Reason says why the seat changed hands.
type Reason string

// The reasons. They show in the Node's conditions and in Events.
const (
	ReasonSeated      Reason = "KubeletSeated"
	ReasonLeft        Reason = "KubeletLeft"
	ReasonStopped     Reason = "KubeletStopped"
	ReasonExited      Reason = "KubeletExited"
	ReasonHung        Reason = "KubeletHung"
	ReasonFailedTrial Reason = "KubeletFailedTrial"
	ReasonRunnerLost  Reason = "RunnerLost"
	ReasonQuarantined Reason = "KubeletQuarantined"
)

// Failed reports whether the change was forced by a failure.
func (r Reason) Failed() bool { return r != ReasonSeated && r != ReasonLeft && r != ReasonStopped }

// Change is one entry of the seat's history.
type Change struct {
	At      Instant `json:"at"`
	Reason  Reason  `json:"reason"`
	Message string  `json:"message"`
}

// State is shared by every runner and the agent. Runners of other releases read it, so it only grows.
type State struct {
	Holder *Holder `json:"holder,omitempty"`
	// Stopped holds from "systemctl stop kubelet" until it is started again.
	Stopped bool              `json:"stopped,omitempty"`
	Records map[string]Record `json:"records,omitempty"`
	Changes []Change          `json:"changes,omitempty"`
	// The counts run from boot.
	Fallbacks   int `json:"fallbacks,omitempty"`
	Quarantines int `json:"quarantines,omitempty"`
}

// AfterReboot is the part of the state that is kept on disk. A power cut counts against nothing.
func (s State) AfterReboot() State {
	kept := State{Records: map[string]Record{}}
	for id, record := range s.Records {
		if record.Quarantined {
			kept.Records[id] = Record{Arrival: record.Arrival, Quarantined: true, Failure: record.Failure, Trial: record.Trial}
		} else {
			kept.Records[id] = Record{Arrival: record.Arrival}
		}
	}
	return kept
}

// LastChange is the newest entry of the history, if there is one.
func (s State) LastChange() Change {
	if len(s.Changes) == 0 {
		return Change{}
	}
	return s.Changes[len(s.Changes)-1]
}

func (s State) clone() State {
	if s.Holder != nil {
		holder := *s.Holder
		s.Holder = &holder
	}
	s.Records, s.Changes = maps.Clone(s.Records), slices.Clone(s.Changes)
	return s
}

// PodID is the candidate ID of a revision in the pod with this UID.
func PodID(uid, revision string) string { return "pod/" + uid + "/" + revision }

// Of reports whether the pod with this UID offers the candidate.
func (c Candidate) Of(uid string) bool { return strings.HasPrefix(c.ID, PodID(uid, "")) }
