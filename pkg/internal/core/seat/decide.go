package seat

import (
	"fmt"
	"slices"
)

const (
	maxChanges = 32
	maxRecords = 64
	// starvedPatience is how many hang timeouts a kubelet gets while it waits for a CPU or a disk.
	starvedPatience = 3
)

// Decide gives the next state. Any participant may call it at any time, under the seat's lock.
func Decide(policy Policy, state State, seen Observation, now Instant) (State, Actions) {
	d := decision{policy: policy, state: state.clone(), seen: seen, now: now}
	d.admit()
	d.follow()
	d.judge()
	d.grant()
	d.actions.Recheck = !d.settled()
	return d.state, d.actions
}

type decision struct {
	policy  Policy
	state   State
	seen    Observation
	now     Instant
	actions Actions
	// vacated is why the seat fell empty in this decision.
	vacated *Change
}

// admit gives newcomers their place in the order of arrival, and forgets the long gone.
func (d *decision) admit() {
	last := 0
	for _, record := range d.state.Records {
		last = max(last, record.Arrival)
	}
	for _, candidate := range d.seen.Candidates {
		// A new trial of an old candidate is a fresh start.
		if record, known := d.state.Records[candidate.ID]; !known || candidate.Trial != "" && candidate.Trial != record.Trial {
			last++
			d.remember(candidate.ID, Record{Arrival: last, Trial: candidate.Trial})
		}
	}
	for id, record := range d.state.Records {
		living := slices.ContainsFunc(d.seen.Candidates, func(c Candidate) bool { return c.ID == id })
		if !living && record.Arrival <= last-maxRecords {
			delete(d.state.Records, id)
		}
	}
}

func (d *decision) remember(id string, record Record) {
	if d.state.Records == nil {
		d.state.Records = map[string]Record{}
	}
	d.state.Records[id] = record
}

// follow takes in the news.
func (d *decision) follow() {
	news, holder := d.seen.News, d.state.Holder
	if news.Event == UnitStarted || news.Event == UnitStopped {
		d.state.Stopped = news.Event == UnitStopped
		if d.state.Stopped && holder != nil {
			d.vacate(ReasonStopped, "kubelet.service was stopped")
		}
		return
	}
	if holder == nil || holder.Tenure != news.Tenure {
		return
	}
	switch news.Event {
	case Started:
		holder.Phase, holder.Since = Starting, d.now
	case Answered:
		holder.Phase, holder.Since = Serving, d.now
	case Proven:
		record := d.state.Records[holder.ID]
		record.Proven = true
		d.remember(holder.ID, record)
	case Left:
		d.vacate(ReasonLeft, fmt.Sprintf("%s left the seat", holder))
	case Exited:
		d.fail(ReasonExited, news.Detail)
	case FailedTrial:
		d.fail(ReasonFailedTrial, news.Detail)
	case Silent:
		hung := news.Silence-news.Starved >= d.policy.HangTimeout || news.Silence >= starvedPatience*d.policy.HangTimeout
		// No other kubelet could start without the runtime, so ending this one gains nothing.
		if hung && holder.Phase == Serving && !d.excused() {
			d.actions.Kill = true
			d.fail(ReasonHung, fmt.Sprintf("did not answer /healthz for %.0fs", news.Silence.Seconds()))
		}
	}
}

// judge finds what nobody is left to report.
func (d *decision) judge() {
	holder := d.state.Holder
	if holder == nil {
		return
	}
	waited := d.now.Since(holder.Since)
	overdue := holder.Phase == Granted && waited >= d.policy.HangTimeout ||
		holder.Phase == Starting && waited >= d.policy.StartDeadline
	switch {
	case !d.runnerLives(holder.Runner):
		d.fail(ReasonRunnerLost, "lost its runner")
	case overdue && d.excused():
		holder.Since = d.now
	case overdue:
		d.actions.Kill = true
		d.fail(ReasonHung, fmt.Sprintf("did not become healthy in %.0fs", waited.Seconds()))
	}
}

func (d *decision) runnerLives(runner string) bool {
	return slices.ContainsFunc(d.seen.Candidates, func(c Candidate) bool { return c.Runner == runner })
}

func (d *decision) excused() bool { return d.seen.Host.RuntimeDown || d.seen.Host.ShuttingDown }

// fail empties the seat, and counts that against its holder unless the host is to blame.
func (d *decision) fail(reason Reason, detail string) {
	holder := d.state.Holder.Candidate
	message := fmt.Sprintf("%s %s", holder, detail)
	if d.excused() {
		d.vacate(ReasonLeft, message+", while the runtime was away or the host was shutting down")
		return
	}
	record := d.state.Records[holder.ID]
	onTrial := holder.Trial != "" && !record.Proven
	record.Failures = append(d.recentFailures(holder), d.now)
	record.Failure, record.FailedRunner, record.Proven = message, holder.Runner, false
	// When every other candidate keeps failing too, this one may be the node's only way back.
	hasSuccessor := slices.ContainsFunc(d.seen.Candidates, func(c Candidate) bool {
		return c.ID != holder.ID && !d.state.Records[c.ID].Quarantined && !d.keepsFailing(c)
	})
	if onTrial && hasSuccessor {
		// Nothing speaks for it yet, and each further try would cost the node its kubelet again.
		record.Quarantined = true
	} else if holder.SelfHosted() && hasSuccessor && len(record.Failures) >= d.policy.MaxFailures {
		reason = ReasonQuarantined
		message = fmt.Sprintf("%s; it is quarantined after %d failures, until it is deleted", message, len(record.Failures))
		record.Quarantined, record.Failure = true, message
		d.state.Quarantines++
	}
	d.remember(holder.ID, record)
	d.state.Fallbacks++
	d.vacate(reason, message)
}

func (d *decision) vacate(reason Reason, message string) {
	d.state.Holder = nil
	d.vacated = &Change{Reason: reason, Message: message}
}

// grant fills the seat, or gives it to a better candidate, and writes the history.
func (d *decision) grant() {
	next, found := d.successor()
	if found {
		d.state.Holder = &Holder{Candidate: next, Tenure: d.unusedInstant(), Phase: Granted, Since: d.now}
	}
	change := d.vacated
	switch {
	case found && change == nil:
		change = &Change{Reason: ReasonSeated, Message: fmt.Sprintf("%s (%s) takes the seat", next, next.Version)}
	case found:
		change.Message = fmt.Sprintf("%s (%s) takes the seat: %s", next, next.Version, change.Message)
	case change == nil:
		return
	}
	change.At = d.unusedInstant()
	d.state.Changes = append(d.state.Changes, *change)
	d.state.Changes = d.state.Changes[max(0, len(d.state.Changes)-maxChanges):]
}

// unusedInstant is now, unless a coarse clock has given the last change that reading.
func (d *decision) unusedInstant() Instant { return max(d.now, d.state.LastChange().At+1) }

func (d *decision) settled() bool {
	holder := d.state.Holder
	if holder == nil {
		return d.state.Stopped
	}
	pods := d.pods()
	return holder.Phase == Serving && (len(pods) == 0 || pods[0].ID == holder.ID)
}
