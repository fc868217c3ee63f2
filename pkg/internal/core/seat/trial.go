package seat

import "time"

// TrialObservation is what the agent has observed of a kubelet on trial.
type TrialObservation struct {
	// Up is the time since the kubelet first answered /healthz.
	Up time.Duration
	// APIReachable is the most recent part of Up in which the API, with the node's own credential, and the runtime were reachable.
	APIReachable time.Duration
	// LeaseAge is the time since the node's Lease was last renewed.
	LeaseAge time.Duration
	// Healthy says that the kubelet answers /healthz now.
	Healthy bool
	// NoCanary says that the kubelet has not started the canary pod yet.
	NoCanary bool
	// BecameNotReady says that the node was Ready before the trial, and is not now.
	BecameNotReady bool
	// Harm describes any other damage that the kubelet has done to the node, such as a killed pod.
	Harm string
	// Unchecked says that the checks of a pod have yet to run. They have their own timeout.
	Unchecked bool
	// Regression describes the checks that passed before the trial, and do not now. KeepsFailing says that they failed repeatedly.
	Regression   string
	KeepsFailing bool
}

// TrialResult is the outcome of a trial so far.
type TrialResult int

// The results of a trial.
const (
	TrialRunning TrialResult = iota
	TrialPassed
	TrialFailed
	// TrialInconclusive means that the API or the runtime was unreachable for too long to tell. The kubelet may itself be the cause.
	TrialInconclusive
)

// Evaluate returns the trial's result, and the reason unless it passes or continues. A kubelet passes once it has been up for
// period, has started the canary pod, has no regression, and has renewed the Lease after the first half of period. Only time in
// which the API and the runtime were reachable counts towards the deadline.
func (t TrialObservation) Evaluate(period, deadline time.Duration) (result TrialResult, why string) {
	switch {
	case t.Harm != "":
		return TrialFailed, t.Harm
	// The checks get all of period, since a starting kubelet reports its pods as not Ready for a moment.
	case t.KeepsFailing && t.Up >= period:
		return TrialFailed, t.Regression
	case t.LeaseAge > t.Up-period/2:
		why = "did not renew the node's Lease, although the API was reachable"
	case t.NoCanary:
		why = "could not start a pod, although the runtime was reachable"
	case t.BecameNotReady:
		why = "left the node not Ready"
	case t.Regression != "":
		why = t.Regression
	case t.Up >= period && t.Healthy && t.APIReachable > 0 && !t.Unchecked:
		return TrialPassed, ""
	}
	if why != "" && t.APIReachable >= deadline {
		return TrialFailed, why
	}
	if t.Up-t.APIReachable >= 2*deadline {
		return TrialInconclusive, "could not be evaluated: the API or the runtime was unreachable, or the disk is full"
	}
	return TrialRunning, ""
}
