package seat

import (
	"testing"
	"time"
)

func TestTrialResult(t *testing.T) {
	const s = time.Second
	for name, c := range map[string]struct {
		trial Trial
		want  TrialVerdict
	}{
		"up for the period, and renewing": {Trial{Up: 15 * s, APIInReach: 15 * s, LeaseAge: 5 * s, Answers: true}, TrialPassed},
		"no canary yet": {
			Trial{Up: 20 * s, APIInReach: 20 * s, LeaseAge: s, Answers: true, NoCanary: true}, TrialGoesOn,
		},
		"no canary at the deadline": {
			Trial{Up: 30 * s, APIInReach: 30 * s, LeaseAge: s, Answers: true, NoCanary: true}, TrialFailed,
		},
		"not Ready at the deadline": {
			Trial{Up: 30 * s, APIInReach: 30 * s, LeaseAge: s, Answers: true, Unready: true}, TrialFailed,
		},
		"harm ends it at once": {Trial{Up: s, APIInReach: s, Answers: true, Harm: "killed a pod"}, TrialFailed},
		"too young": {
			Trial{Up: 14 * s, APIInReach: 14 * s, LeaseAge: 4 * s, Answers: true}, TrialGoesOn,
		},
		"silence is the watchdog's matter": {Trial{Up: 40 * s, APIInReach: 40 * s, LeaseAge: s}, TrialGoesOn},
		"renewed only at its start": {
			Trial{Up: 15 * s, APIInReach: 15 * s, LeaseAge: 15 * s, Answers: true}, TrialGoesOn,
		},
		"never renewed, at the deadline": {
			Trial{Up: 30 * s, APIInReach: 30 * s, LeaseAge: 35 * s, Answers: true}, TrialFailed,
		},
		"an outage is not its fault": {
			Trial{Up: time.Hour, APIInReach: 29 * s, LeaseAge: 2 * time.Hour, Answers: true}, TrialYields,
		},
		"nothing passes while the API is down": {Trial{Up: 20 * s, LeaseAge: s, Answers: true}, TrialGoesOn},
	} {
		if got, _ := c.trial.Verdict(15*s, 30*s); got != c.want {
			t.Errorf("%s: got verdict %d, want %d", name, got, c.want)
		}
	}
}
