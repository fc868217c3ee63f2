package seat

import (
	"cmp"
	"slices"
	"time"
)

const (
	// podBackoff keeps a failed pod from taking the seat straight back from a kubelet that works.
	podBackoff = 5 * time.Second
	// retryBackoff delays the restart of a fallback when no other can run, from its second failure on.
	retryBackoff    = 500 * time.Millisecond
	maxRetryBackoff = 8 * time.Second
)

// nextHolder returns the candidate that should get the seat now, if any. It prefers the newest pod whose backoff has expired.
func (d *decision) nextHolder() (Candidate, bool) {
	holder := d.state.Holder
	if d.state.Stopped || d.observed.Host.ShuttingDown || holder != nil && d.observed.Host.RuntimeDown {
		return Candidate{}, false
	}
	for _, pod := range d.eligiblePods() {
		if holder != nil && holder.ID == pod.ID {
			return Candidate{}, false
		}
		if d.backoffExpired(pod, podBackoff, d.policy.FailureWindow) {
			return pod, true
		}
	}
	// Only a pod replaces a running kubelet. Changing from one fallback to another would gain nothing.
	if holder != nil {
		return Candidate{}, false
	}
	return d.pickFallback()
}

// eligiblePods returns the pods' candidates that are not quarantined, newest first.
func (d *decision) eligiblePods() []Candidate {
	pods := slices.DeleteFunc(slices.Clone(d.observed.Candidates), func(c Candidate) bool {
		return !c.SelfHosted() || d.state.Records[c.ID].Quarantined
	})
	slices.SortStableFunc(pods, func(a, b Candidate) int {
		return cmp.Compare(d.state.Records[b.ID].Arrival, d.state.Records[a.ID].Arrival)
	})
	return pods
}

// pickFallback picks a holder for an empty seat that no pod can take: the first system kubelet that does not keep failing, or
// else the candidate whose last failure is the oldest. It returns false while that candidate is in backoff.
func (d *decision) pickFallback() (Candidate, bool) {
	system := slices.DeleteFunc(slices.Clone(d.observed.Candidates), Candidate.SelfHosted)
	choices := append(system, d.eligiblePods()...)
	if len(choices) == 0 {
		return Candidate{}, false
	}
	choice := slices.MinFunc(choices, func(a, b Candidate) int { return cmp.Compare(d.lastFailure(a), d.lastFailure(b)) })
	if i := slices.IndexFunc(system, func(c Candidate) bool { return !d.keepsFailing(c) }); i >= 0 {
		choice = system[i]
	}
	return choice, len(d.recentFailures(choice)) < 2 || d.backoffExpired(choice, retryBackoff/2, maxRetryBackoff)
}

// backoffExpired reports whether the candidate's backoff has passed. The backoff doubles with each recent failure, from first to most.
func (d *decision) backoffExpired(c Candidate, first, most time.Duration) bool {
	failures := len(d.recentFailures(c))
	return failures == 0 || d.now.Since(d.lastFailure(c)) >= min(first<<min(failures-1, 16), most)
}

// keepsFailing reports whether the candidate has failed MaxFailures times within the failure window.
func (d *decision) keepsFailing(c Candidate) bool {
	return len(d.recentFailures(c)) >= d.policy.MaxFailures
}

// recentFailures returns the times of the candidate's failures within the failure window.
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
