package seat

import (
	"fmt"
	"slices"
)

const (
	maxChanges = 32
	maxRecords = 64
	// cpuWaitTimeouts is how many hang timeouts a kubelet gets while it waits for a CPU or a disk.
	cpuWaitTimeouts = 3
)

// Decide returns the seat's next state, and what the caller must do. Any runner or the agent may call it, under the seat's lock.
func Decide(policy Policy, state State, observed Observation, now Instant) (State, Actions) {
	d := decision{policy: policy, state: state.clone(), observed: observed, now: now}
	d.registerCandidates()
	d.applyEvent()
	d.checkHolder()
	d.assignSeat()
	d.actions.Recheck = !d.isSettled()
	return d.state, d.actions
}

// decision holds the inputs and the growing result of one call of Decide.
type decision struct {
	policy   Policy
	state    State
	observed Observation
	now      Instant
	actions  Actions
	// vacated says why this decision has emptied the seat, if it has.
	vacated *Change
}

// registerCandidates gives each new candidate a record with the next arrival number, and deletes the oldest records of absent ones.
func (d *decision) registerCandidates() {
	last := 0
	for _, record := range d.state.Records {
		last = max(last, record.Arrival)
	}
	for _, candidate := range d.observed.Candidates {
		// A candidate that returns for a new trial gets an empty record.
		if record, known := d.state.Records[candidate.ID]; !known || candidate.Trial != "" && candidate.Trial != record.Trial {
			last++
			d.setRecord(candidate.ID, CandidateRecord{Arrival: last, Trial: candidate.Trial})
		}
	}
	for id, record := range d.state.Records {
		alive := slices.ContainsFunc(d.observed.Candidates, func(c Candidate) bool { return c.ID == id })
		if !alive && record.Arrival <= last-maxRecords {
			delete(d.state.Records, id)
		}
	}
}

func (d *decision) setRecord(id string, record CandidateRecord) {
	if d.state.Records == nil {
		d.state.Records = map[string]CandidateRecord{}
	}
	d.state.Records[id] = record
}

// applyEvent updates the state with the event that the caller reports. An event of an earlier term is ignored.
func (d *decision) applyEvent() {
	event, holder := d.observed.Event, d.state.Holder
	if event.Type == UnitStarted || event.Type == UnitStopped {
		d.state.Stopped = event.Type == UnitStopped
		if d.state.Stopped && holder != nil {
			d.vacate(ReasonStopped, "kubelet.service was stopped")
		}
		return
	}
	if holder == nil || holder.Term != event.Term {
		return
	}
	switch event.Type {
	case Started:
		holder.Phase, holder.Since = Starting, d.now
	case BecameHealthy:
		holder.Phase, holder.Since = Serving, d.now
	case Proven:
		record := d.state.Records[holder.ID]
		record.Proven = true
		d.setRecord(holder.ID, record)
	case Left:
		d.vacate(ReasonLeft, fmt.Sprintf("%s left the seat", holder))
	case Exited:
		d.failHolder(ReasonExited, event.Detail)
	case FailedTrial:
		d.failHolder(ReasonFailedTrial, event.Detail)
	case FailedProbation:
		d.failHolder(ReasonFailedProbation, event.Detail)
	case Unresponsive:
		hung := event.Silence-event.WaitingForCPU >= d.policy.HangTimeout || event.Silence >= cpuWaitTimeouts*d.policy.HangTimeout
		// While the runtime is down no other kubelet could start, so killing this one would gain nothing.
		if hung && holder.Phase == Serving && !d.hostAtFault() {
			d.actions.Kill = true
			d.failHolder(ReasonHung, fmt.Sprintf("did not answer /healthz for %.0fs", event.Silence.Seconds()))
		}
	}
}

// checkHolder fails a holder whose runner has died or whose kubelet is late in starting. No event reports either.
func (d *decision) checkHolder() {
	holder := d.state.Holder
	if holder == nil {
		return
	}
	waited := d.now.Since(holder.Since)
	overdue := holder.Phase == Granted && waited >= d.policy.HangTimeout ||
		holder.Phase == Starting && waited >= d.policy.StartDeadline
	switch {
	case !d.runnerIsAlive(holder.Runner):
		d.failHolder(ReasonRunnerLost, "lost its runner")
	case overdue && d.hostAtFault():
		holder.Since = d.now
	case overdue:
		d.actions.Kill = true
		d.failHolder(ReasonHung, fmt.Sprintf("did not become healthy in %.0fs", waited.Seconds()))
	}
}

func (d *decision) runnerIsAlive(runner string) bool {
	return slices.ContainsFunc(d.observed.Candidates, func(c Candidate) bool { return c.Runner == runner })
}

// hostAtFault reports whether the runtime is down or the host is shutting down. A failure is then not the kubelet's fault.
func (d *decision) hostAtFault() bool {
	return d.observed.Host.RuntimeDown || d.observed.Host.ShuttingDown
}

// failHolder empties the seat and records a failure of its holder, unless the host is at fault. It quarantines a holder that has
// failed its trial or its probation, or a pod that has failed too often, provided that another candidate can run.
func (d *decision) failHolder(reason Reason, detail string) {
	holder := d.state.Holder.Candidate
	message := fmt.Sprintf("%s %s", holder, detail)
	if d.hostAtFault() {
		d.vacate(ReasonLeft, message+", while the runtime was down or the host was shutting down")
		return
	}
	record := d.state.Records[holder.ID]
	record.FromOutside = reason == ReasonRunnerLost || d.observed.Event.FromOutside && d.observed.Event.Term == d.state.Holder.Term
	onTrial := holder.Trial != "" && !record.Proven && !record.FromOutside || reason == ReasonFailedProbation
	record.Failures = append(d.recentFailures(holder), d.now)
	record.Failure, record.FailedRunner, record.Proven = message, holder.Runner, false
	// If all other candidates keep failing too, this one may be the node's only chance of a kubelet.
	hasAlternative := slices.ContainsFunc(d.observed.Candidates, func(c Candidate) bool {
		return c.ID != holder.ID && !d.state.Records[c.ID].Quarantined && !d.keepsFailing(c)
	})
	if onTrial && hasAlternative {
		// The revision has never worked here, and each further try would leave the node without a kubelet again.
		record.Quarantined = true
	} else if holder.SelfHosted() && hasAlternative && len(record.Failures) >= d.policy.MaxFailures {
		reason = ReasonQuarantined
		message = fmt.Sprintf("%s; it is quarantined after %d failures, until it is deleted", message, len(record.Failures))
		record.Quarantined, record.Failure = true, message
		d.state.Quarantines++
	}
	d.setRecord(holder.ID, record)
	d.state.Fallbacks++
	d.vacate(reason, message)
}

func (d *decision) vacate(reason Reason, message string) {
	d.state.Holder = nil
	d.vacated = &Change{Reason: reason, Message: message}
}

// assignSeat gives the seat to the next holder, if there is one, and adds any change of holder to the history.
func (d *decision) assignSeat() {
	next, found := d.nextHolder()
	if found {
		d.state.Holder = &Holder{Candidate: next, Term: d.unusedInstant(), Phase: Granted, Since: d.now}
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

// unusedInstant returns the present time, but later than the last change, so that terms differ even on a coarse clock.
func (d *decision) unusedInstant() Instant { return max(d.now, d.state.LastChange().At+1) }

// isSettled reports whether the state stays as it is until the next event: the best candidate serves, or the unit is stopped.
func (d *decision) isSettled() bool {
	holder := d.state.Holder
	if holder == nil {
		return d.state.Stopped
	}
	pods := d.eligiblePods()
	return holder.Phase == Serving && (len(pods) == 0 || pods[0].ID == holder.ID)
}
