package seat

import "time"

// Trial is the evidence on a kubelet whose revision is new to this node.
type Trial struct {
	// Up runs from its first answer. APIInReach is for how much of that, up to now, the node's own credential and its runtime have worked.
	Up, APIInReach time.Duration
	// LeaseAge is the time since the node's Lease was last renewed.
	LeaseAge time.Duration
	Answers  bool
	// NoCanary says that it has yet to start a pod; Unready, that the node was Ready and is not.
	NoCanary, Unready bool
	// Harm says how else it has left the node worse off.
	Harm string
}

// TrialVerdict is where a trial stands.
type TrialVerdict int

// The verdicts.
const (
	TrialGoesOn TrialVerdict = iota
	TrialPassed
	TrialFailed
	// TrialYields is for one that cannot be judged. It may itself be what keeps the API away.
	TrialYields
)

// Verdict passes a kubelet that has stayed up for the period, has started a pod, and has renewed the Lease after
// the first half of it. Only time in which the API and the runtime were in reach counts towards the deadline.
func (t Trial) Verdict(period, deadline time.Duration) (verdict TrialVerdict, why string) {
	switch {
	case t.Harm != "":
		return TrialFailed, t.Harm
	case t.LeaseAge > t.Up-period/2:
		why = "did not renew the node's Lease, although the API was in reach"
	case t.NoCanary:
		why = "could not start a pod, although the runtime was in reach"
	case t.Unready:
		why = "left the node not Ready"
	case t.Up >= period && t.Answers && t.APIInReach > 0:
		return TrialPassed, ""
	}
	if why != "" && t.APIInReach >= deadline {
		return TrialFailed, why
	}
	if t.Up-t.APIInReach >= 2*deadline {
		return TrialYields, "could not be judged: the API or the runtime was out of reach, or the disk is full"
	}
	return TrialGoesOn, ""
}
