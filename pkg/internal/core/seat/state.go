// Package seat decides which candidate may run this node's kubelet. It does no I/O.
//
// Decide moves the seat through these phases:
//
//	empty --> Granted --Started--> Starting --BecameHealthy--> Serving
//
//	From        When                                                              To
//	empty       a pod can run, or else the system kubelet                         Granted
//	any phase   a newer pod can run, or any pod while the system kubelet runs     Granted, for that pod
//	any phase   the kubelet exits, hangs or fails its trial, or its runner dies   empty, with a failure
//	any phase   its runner is asked to stop, or kubelet.service is stopped        empty
//
// A pod that fails its trial, or fails too often, is quarantined. A trial that a signal from outside ends is run again.
// The files in testdata/traces show each rule.
package seat

import (
	"maps"
	"slices"
	"strings"
	"time"
)

// Instant is a reading of the host's monotonic clock. All processes share that clock, and setting the time does not move it.
type Instant time.Duration

// Since returns the time from earlier to i.
func (i Instant) Since(earlier Instant) time.Duration { return time.Duration(i - earlier) }

// Candidate is a kubelet that could get the seat. Its runner is waiting to start it.
type Candidate struct {
	// ID identifies one revision in one pod, or in the system kubelet. Failures are counted by ID.
	ID string `json:"id"`
	// Runner identifies the runner's process. No later process has the same value.
	Runner string `json:"runner"`
	// Pod is empty for the system kubelet.
	Pod      string `json:"pod,omitempty"`
	Revision string `json:"revision"`
	Version  string `json:"version"`
	// Trial identifies the permitted trial of a revision that is new to the node. It is empty for a proven one.
	Trial string `json:"trial,omitempty"`
}

// SelfHosted reports whether the candidate belongs to a pod, and not to the system kubelet.
func (c Candidate) SelfHosted() bool { return c.Pod != "" }

func (c Candidate) String() string {
	if c.SelfHosted() {
		return "pod " + c.Pod
	}
	return "the system kubelet"
}

// Phase is how far the holder's kubelet has started.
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
	// Term identifies this holder's time in the seat, so that a late event is not applied to the next holder.
	Term  Instant `json:"tenure"`
	Phase Phase   `json:"phase"`
	// Since is when the phase began. A problem of the host resets it.
	Since Instant `json:"since"`
}

// CandidateRecord is the history of one candidate: its arrival, its failures and whether it is proven.
type CandidateRecord struct {
	// Arrival numbers the candidates in the order in which they appeared. It survives a reboot, and so does a quarantine.
	Arrival     int       `json:"arrival"`
	Quarantined bool      `json:"quarantined,omitempty"`
	Failure     string    `json:"failure,omitempty"`
	Failures    []Instant `json:"failures,omitempty"`
	// FromOutside says that the last failure was a signal from outside, or the loss of the runner.
	FromOutside bool `json:"fromOutside,omitempty"`
	// FailedRunner is the runner under which the last failure happened.
	FailedRunner string `json:"failedRunner,omitempty"`
	// Trial is the Candidate.Trial that this record was created for.
	Trial string `json:"trial,omitempty"`
	// Proven is true from the candidate's checkpoint until its next failure.
	Proven bool `json:"proven,omitempty"`
}

// Verdict returns the last failure if it counts against the revision, and otherwise "". One from outside does so only once it has
// happened often enough for a quarantine, since a kubelet that runs out of memory is killed in the same way.
func (r CandidateRecord) Verdict() string {
	if r.Proven || r.FromOutside && !r.Quarantined {
		return ""
	}
	return r.Failure
}

// Reason says why the seat's holder changed.
type Reason string

// The reasons. They show in the Node's conditions and in Events.
const (
	ReasonSeated          Reason = "KubeletSeated"
	ReasonLeft            Reason = "KubeletLeft"
	ReasonStopped         Reason = "KubeletStopped"
	ReasonExited          Reason = "KubeletExited"
	ReasonHung            Reason = "KubeletHung"
	ReasonFailedTrial     Reason = "KubeletFailedTrial"
	ReasonFailedProbation Reason = "KubeletFailedProbation"
	ReasonRunnerLost      Reason = "RunnerLost"
	ReasonQuarantined     Reason = "KubeletQuarantined"
)

// Failed reports whether the change was forced by a failure.
func (r Reason) Failed() bool { return r != ReasonSeated && r != ReasonLeft && r != ReasonStopped }

// Change is one entry of the seat's history.
type Change struct {
	At      Instant `json:"at"`
	Reason  Reason  `json:"reason"`
	Message string  `json:"message"`
}

// State is the seat's state, which all runners and the agent share. Other releases read it, so fields may only be added.
type State struct {
	Holder *Holder `json:"holder,omitempty"`
	// Stopped is true from "systemctl stop kubelet" until the unit is started again.
	Stopped bool                       `json:"stopped,omitempty"`
	Records map[string]CandidateRecord `json:"records,omitempty"`
	Changes []Change                   `json:"changes,omitempty"`
	// Fallbacks and Quarantines count since the host booted.
	Fallbacks   int `json:"fallbacks,omitempty"`
	Quarantines int `json:"quarantines,omitempty"`
}

// AfterReboot returns the part of the state that survives a reboot: arrivals and quarantines. A power cut counts as no failure.
func (s State) AfterReboot() State {
	kept := State{Records: map[string]CandidateRecord{}}
	for id, record := range s.Records {
		if record.Quarantined {
			kept.Records[id] = CandidateRecord{
				Arrival: record.Arrival, Quarantined: true, Failure: record.Failure, Trial: record.Trial,
			}
		} else {
			kept.Records[id] = CandidateRecord{Arrival: record.Arrival}
		}
	}
	return kept
}

// LastChange returns the newest entry of the history, or the zero Change.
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

// PodID returns the candidate ID of a revision in the pod with this UID.
func PodID(uid, revision string) string { return "pod/" + uid + "/" + revision }

// BelongsToPod reports whether the candidate belongs to the pod with this UID.
func (c Candidate) BelongsToPod(uid string) bool { return strings.HasPrefix(c.ID, PodID(uid, "")) }

// ResetFailures returns the state with each candidate's failures and quarantine set back to those in before. It undoes failures that
// a broken build of the runner or agent has caused.
func (s State) ResetFailures(before State) State {
	s = s.clone()
	for id, record := range s.Records {
		// A record of another trial says nothing about this one.
		old := before.Records[id]
		if old.Arrival != record.Arrival {
			old = CandidateRecord{}
		}
		old.Arrival, old.Trial, old.Proven = record.Arrival, record.Trial, record.Proven
		s.Records[id] = old
	}
	return s
}
