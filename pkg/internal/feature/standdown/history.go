package standdown

import (
	"slices"
	"time"
)

const (
	// spansKept bounds a member's history. Each start of the agent and each loss of quorum begins a span.
	spansKept = 100
	// longestPause is the most time between two checks of one span. A machine that was suspended exceeds it.
	longestPause = slowPoll + slowPoll/2
)

// span is a time throughout which a member was seen to have a quorum.
type span struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
}

// history lists a member's spans, oldest first.
type history []span

// withQuorumAt adds a check that found a quorum. unbroken says that the check before it, by the same process, did too.
func (h history) withQuorumAt(now time.Time, unbroken bool) history {
	now = now.Round(0) // the monotonic clock stands still while a machine is suspended
	if last := len(h) - 1; unbroken && last >= 0 && !now.Before(h[last].To) && now.Sub(h[last].To) <= longestPause {
		return append(slices.Clone(h[:last]), span{h[last].From, now})
	}
	return append(slices.Clone(h[max(0, len(h)-spansKept+1):]), span{now, now})
}

func (h history) hadQuorumAt(at time.Time) bool {
	return slices.ContainsFunc(h, func(s span) bool { return s.From.Before(at) && at.Before(s.To) })
}
