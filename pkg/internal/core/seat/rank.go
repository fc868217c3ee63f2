package seat

import (
	"cmp"
	"slices"
	"time"
)

const (
	// podBackoff keeps a failed pod from taking the seat straight back from a kubelet that works.
	podBackoff = 5 * time.Second
	// retryBackoff paces a candidate that has no stand-in, from its second failure on.
	retryBackoff    = 500 * time.Millisecond
	maxRetryBackoff = 8 * time.Second
)

// successor is the candidate that should be given the seat now, if any.
func (d *decision) successor() (Candidate, bool) {
	holder := d.state.Holder
	if d.state.Stopped || d.seen.Host.ShuttingDown || holder != nil && d.seen.Host.RuntimeDown {
		return Candidate{}, false
	}
	for _, pod := range d.pods() {
		if holder != nil && holder.ID == pod.ID {
			return Candidate{}, false
		}
		if d.rested(pod, podBackoff, d.policy.FailureWindow) {
			return pod, true
		}
	}
	// Only a pod unseats a working kubelet: one fallback is as good as another.
	if holder != nil {
		return Candidate{}, false
	}
	return d.lastResort()
}

// pods are those that may have the seat, newest first.
func (d *decision) pods() []Candidate {
	pods := slices.DeleteFunc(slices.Clone(d.seen.Candidates), func(c Candidate) bool {
		return !c.SelfHosted() || d.state.Records[c.ID].Quarantined
	})
	slices.SortStableFunc(pods, func(a, b Candidate) int {
		return cmp.Compare(d.state.Records[b.ID].Arrival, d.state.Records[a.ID].Arrival)
	})
	return pods
}

// lastResort is the best system kubelet that does not keep failing. When there is none,
// everyone who is left takes turns, the longest rested first.
func (d *decision) lastResort() (Candidate, bool) {
	system := slices.DeleteFunc(slices.Clone(d.seen.Candidates), Candidate.SelfHosted)
	choices := append(system, d.pods()...)
	if len(choices) == 0 {
		return Candidate{}, false
	}
	choice := slices.MinFunc(choices, func(a, b Candidate) int { return cmp.Compare(d.lastFailure(a), d.lastFailure(b)) })
	if i := slices.IndexFunc(system, func(c Candidate) bool { return !d.keepsFailing(c) }); i >= 0 {
		choice = system[i]
	}
	return choice, len(d.recentFailures(choice)) < 2 || d.rested(choice, retryBackoff/2, maxRetryBackoff)
}

// rested reports whether the candidate has sat out a backoff that doubles with each recent failure.
func (d *decision) rested(c Candidate, first, most time.Duration) bool {
	failures := len(d.recentFailures(c))
	return failures == 0 || d.now.Since(d.lastFailure(c)) >= min(first<<min(failures-1, 16), most)
}

func (d *decision) keepsFailing(c Candidate) bool {
	return len(d.recentFailures(c)) >= d.policy.MaxFailures
}

func (d *decision) recentFailures(c Candidate) []Instant {
	return slices.DeleteFunc(slices.Clone(d.state.Records[c.ID].Failures), func(at Instant) bool {
		return d.now.Since(at) >= d.policy.FailureWindow
	})
}

func (d *decision) lastFailure(c Candidate) Instant {
	failures := d.state.Records[c.ID].Failures
	if len(failures) == 0 {
		return 0
	}
	return failures[len(failures)-1]
}
