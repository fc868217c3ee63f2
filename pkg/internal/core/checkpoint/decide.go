package checkpoint

import (
	"slices"
	"strings"
	"time"
)

const (
	// settle is how long an ordinary pod must be Ready: a starting kubelet calls it so for a moment.
	settle = 5 * time.Second
	// grace is how long a running pod may be unhealthy before anything is done about it.
	grace = 10 * time.Second
	// turn is how long a starting copy gets to become healthy.
	turn = time.Minute
	// deafFor is well within a turn, so that a stand-in which was held up still has time to start.
	deafFor = 20 * time.Second
	// forgetAfter outlasts the gap between a pod's deletion and its replacement.
	forgetAfter = 30 * time.Second
	// giveWayEvery is how often an exclusive stand-in lets a pod that failed before try again.
	giveWayEvery = 5 * time.Minute
)

// Decide gives the next state, and what to do.
func Decide(state State, seen Observation, now time.Time) (State, Actions) {
	d := decision{State: state, seen: seen, now: now, actions: Actions{Ledger: seen.Ledger, Active: seen.Active}}
	if !seen.RuntimeKnown {
		return state, d.actions
	}
	d.track()
	d.remember()
	d.weighVerdict()
	d.forget()
	d.standIn()
	d.stopUseless()
	d.gate()
	return d.State, d.actions
}

type decision struct {
	State
	seen    Observation
	now     time.Time
	actions Actions
}

// held keeps since at the time when a condition began, and returns for how long it has held.
func (d *decision) held(since *time.Time, condition bool) time.Duration {
	if !condition {
		*since = time.Time{}
		return 0
	}
	if since.IsZero() {
		*since = d.now
	}
	return d.now.Sub(*since)
}

func (d *decision) track() {
	runs := map[string]run{}
	for _, c := range d.seen.Copies {
		if c.Run == "" {
			continue
		}
		r := d.runs[c.UID]
		if r.id != c.Run {
			r = run{id: c.Run, since: d.now}
		}
		if r.health != c.Health {
			r.health, r.since = c.Health, d.now
		}
		r.proven = r.proven || r.health == Healthy && (d.seen.ControlPlane || d.now.Sub(r.since) >= settle)
		runs[c.UID] = r
	}
	d.runs = runs
}

// has reports whether the copy runs, and has had this health for at least so long.
func (d *decision) has(c Copy, health Health, atLeast time.Duration) bool {
	r, running := d.runs[c.UID]
	return running && r.health == health && d.now.Sub(r.since) >= atLeast
}

// wanted reports whether the copy is a real pod that is meant to serve.
func (d *decision) wanted(c Copy) bool {
	return !c.StandIn && !c.Leaving && c.UID != d.actions.Ledger.Rejected
}

func (d *decision) proven(c Copy) bool {
	return d.wanted(c) && d.runs[c.UID].proven && c.Health == Healthy
}

func (d *decision) anyCopy(test func(Copy) bool) bool {
	return slices.ContainsFunc(d.seen.Copies, test)
}

// remember checkpoints the newest proven pod.
func (d *decision) remember() {
	for _, c := range slices.Backward(d.seen.Copies) {
		if c.Listed && d.proven(c) {
			d.actions.Keep = c.UID
			d.actions.Ledger = d.actions.Ledger.with(c, d.seen.Elected)
			return
		}
		// While the checkpointed pod runs, an older one does not take its place.
		if d.wanted(c) && c.UID == d.seen.Ledger.Current.Pod && c.Run != "" && !d.has(c, Unhealthy, d.stretch(grace)) {
			return
		}
	}
}

// weighVerdict credits or rejects the current revision, if the same others ran beside it throughout the test.
// It need not have run throughout itself: many mistakes end a leader only once it leads.
func (d *decision) weighVerdict() {
	ledger, verdict := &d.actions.Ledger, d.seen.Verdict
	current := ledger.Current
	running := lineup{current: current.Revision, rivals: d.rivals(current.Revision)}
	runsNow := d.anyCopy(func(c Copy) bool { return c.Run != "" && c.Revision == running.current })
	running.hasRun = runsNow || d.lineup.hasRun && d.lineup.current == running.current
	if d.lineup != running {
		d.lineup, d.lineupSince = running, d.now
	}
	if !d.seen.Elected || current == (Entry{}) || !running.hasRun || verdict.Began.Before(d.lineupSince) {
		return
	}
	alone := running.rivals == ""
	// A verdict does not say which of several led. But a useless controller manager never deletes its
	// predecessor, so it would never be alone: the doubt goes against it, for a revision that has worked.
	suspect := alone && ledger.Previous != (Entry{}) ||
		ledger.Previous.Worked && !d.anyCopy(func(c Copy) bool { return c.Leaving && c.Run != "" })
	switch {
	case verdict.Working && alone:
		ledger.Current.Worked = true
	case !verdict.Working && !current.Worked && suspect:
		*ledger = Ledger{Current: ledger.Previous, Rejected: current.Pod}
		d.actions.Keep = ""
	}
}

// rivals names the other revisions that run. A stand-in of none is on its way out.
func (d *decision) rivals(revision string) string {
	var others []string
	for _, c := range d.seen.Copies {
		if c.Run != "" && c.Revision != revision && c.Revision != "" {
			others = append(others, c.Revision)
		}
	}
	slices.Sort(others)
	return strings.Join(slices.Compact(others), " ")
}

// forget drops the checkpoint of a DaemonSet that has left this node.
func (d *decision) forget() {
	if d.held(&d.absentSince, d.seen.left()) >= forgetAfter {
		d.actions.Ledger, d.actions.Keep = Ledger{}, ""
	}
}

// gate passes a pod only once its checkpoint is on disk, since the gate lets its predecessor go.
func (d *decision) gate() {
	saved := d.seen.Ledger
	for _, c := range d.seen.Copies {
		undecided := d.has(c, Unknown, 0) || d.has(c, Healthy, 0) && !d.runs[c.UID].proven
		if !c.Listed || c.Leaving || undecided && d.wanted(c) {
			continue
		}
		passes := d.wanted(c) && saved.Has(c.Revision) && d.runs[c.UID].proven && !d.has(c, Unhealthy, d.stretch(grace))
		d.actions.Gates = append(d.actions.Gates, Gate{UID: c.UID, Proven: passes})
	}
	// A leader earns its credit just after a pivot or a rollout ends, which must not make the node look unhealthy again.
	saved.Current.Worked = d.actions.Ledger.Current.Worked
	d.actions.Settled = d.actions.Keep != "" && d.actions.Ledger == saved && d.seen.Active == "" && len(d.seen.Copies) == 1
}

// stretch keeps a slow machine from stopping each start before it can end.
func (d *decision) stretch(usual time.Duration) time.Duration {
	return usual * time.Duration(max(d.seen.Slowness, 1))
}
