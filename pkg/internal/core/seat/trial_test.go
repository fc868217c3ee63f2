package seat

import (
	"testing"
	"time"
)

func TestTrialResult(t *testing.T) {
	const s = time.Second
	for name, c := range map[string]struct {
		trial TrialObservation
		want  TrialResult
	}{
		"up for the period, and renewing": {TrialObservation{Up: 15 * s, APIReachable: 15 * s, LeaseAge: 5 * s, Healthy: true}, TrialPassed},
		"no canary yet": {
			TrialObservation{Up: 20 * s, APIReachable: 20 * s, LeaseAge: s, Healthy: true, NoCanary: true}, TrialRunning,
		},
		"no canary at the deadline": {
			TrialObservation{Up: 30 * s, APIReachable: 30 * s, LeaseAge: s, Healthy: true, NoCanary: true}, TrialFailed,
		},
		"not Ready at the deadline": {
			TrialObservation{Up: 30 * s, APIReachable: 30 * s, LeaseAge: s, Healthy: true, BecameNotReady: true}, TrialFailed,
		},
		"the probe pod has yet to run": {
			TrialObservation{Up: 40 * s, APIReachable: 40 * s, LeaseAge: s, Healthy: true, Unchecked: true}, TrialRunning,
		},
		"a regression in its first seconds": {
			TrialObservation{Up: 9 * s, APIReachable: 9 * s, LeaseAge: s, Healthy: true, Regression: "DNS", KeepsFailing: true}, TrialRunning,
		},
		"a regression that lasts": {
			TrialObservation{Up: 15 * s, APIReachable: 15 * s, LeaseAge: s, Healthy: true, Regression: "DNS", KeepsFailing: true}, TrialFailed,
		},
		"a regression seen once": {
			TrialObservation{Up: 15 * s, APIReachable: 15 * s, LeaseAge: s, Healthy: true, Regression: "DNS"}, TrialRunning,
		},
		"harm ends it at once": {TrialObservation{Up: s, APIReachable: s, Healthy: true, Harm: "killed a pod"}, TrialFailed},
		"too young": {
			TrialObservation{Up: 14 * s, APIReachable: 14 * s, LeaseAge: 4 * s, Healthy: true}, TrialRunning,
		},
		"silence is the watchdog's matter": {TrialObservation{Up: 40 * s, APIReachable: 40 * s, LeaseAge: s}, TrialRunning},
		"renewed only at its start": {
			TrialObservation{Up: 15 * s, APIReachable: 15 * s, LeaseAge: 15 * s, Healthy: true}, TrialRunning,
		},
		"never renewed, at the deadline": {
			TrialObservation{Up: 30 * s, APIReachable: 30 * s, LeaseAge: 35 * s, Healthy: true}, TrialFailed,
		},
		"an outage is not its fault": {
			TrialObservation{Up: time.Hour, APIReachable: 29 * s, LeaseAge: 2 * time.Hour, Healthy: true}, TrialInconclusive,
		},
		"nothing passes while the API is down": {TrialObservation{Up: 20 * s, LeaseAge: s, Healthy: true}, TrialRunning},
	} {
		if got, _ := c.trial.Evaluate(15*s, 30*s); got != c.want {
			t.Errorf("%s: got result %d, want %d", name, got, c.want)
		}
	}
}
