package seat

import "time"

// Trial is the evidence on a kubelet whose revision is new to this node.
type Trial struct {
	// Up runs from its first answer. APIInReach is for how much of that, up to now, the node's own credential has worked.
	Up, APIInReach time.Duration
	// LeaseAge is the time since the node's Lease was last renewed.
	LeaseAge time.Duration
	Answers  bool
}

// TrialVerdict is where a trial stands.
type TrialVerdict int

// The verdicts.
const (
	TrialGoesOn TrialVerdict = iota
	TrialPassed
	TrialFailed
)

// Verdict passes a kubelet that has stayed up for the period, and has renewed the Lease after
// the first half of it. Only time in which the API was in reach counts towards the deadline.
func (t Trial) Verdict(period, deadline time.Duration) TrialVerdict {
	renewed := t.LeaseAge <= t.Up-period/2
	switch {
	case renewed && t.Up >= period && t.Answers && t.APIInReach > 0:
		return TrialPassed
	case !renewed && t.APIInReach >= deadline:
		return TrialFailed
	}
	return TrialGoesOn
}
