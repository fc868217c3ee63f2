package checkpoint

import (
	"slices"
	"strings"
	"time"
)

const (
	// minReadyTime is how long an ordinary pod must be Ready to be proven. A starting kubelet reports pods Ready before it probes them.
	minReadyTime = 5 * time.Second
	// unhealthyGrace is how long a running pod may be unhealthy before anything is done about it.
	unhealthyGrace = 10 * time.Second
	// startTimeout is how long a starting copy gets to become healthy.
	startTimeout = time.Minute
	// acceptTimeout is how long a server may accept no connections. It is short, so that a blocked static pod still starts in time.
	acceptTimeout = 20 * time.Second
	// absentTimeout is how long a DaemonSet must be absent to lose its checkpoint. It covers the replacement of a deleted pod.
	absentTimeout = 30 * time.Second
	// releasePortsEvery is how often a static pod that holds host ports is stopped, so that a pod which failed can try again.
	releasePortsEvery = 5 * time.Minute
)

// Decide returns the next state, and what the agent must do. It changes nothing while the runtime cannot be queried.
func Decide(state State, observed Observation, now time.Time) (State, Actions) {
	d := decision{State: state, observed: observed, now: now, actions: Actions{History: observed.History, Active: observed.Active}}
	if !observed.RuntimeKnown {
		return state, d.actions
	}
	d.trackHealth()
	d.checkpointProvenPod()
	d.applyLeaderProbe()
	d.dropIfAbsent()
	d.chooseActive()
	d.stopUnwanted()
	d.setReadinessGates()
	return d.State, d.actions
}

// decision holds the inputs and the growing result of one call of Decide.
type decision struct {
	State
	observed Observation
	now      time.Time
	actions  Actions
}

// trueFor returns how long a condition has been true. It stores the start time in since, and clears it when the condition is false.
func (d *decision) trueFor(since *time.Time, condition bool) time.Duration {
	if !condition {
		*since = time.Time{}
		return 0
	}
	if since.IsZero() {
		*since = d.now
	}
	return d.now.Sub(*since)
}

// trackHealth records since when each running copy has had its health, and marks those that have been healthy long enough as proven.
func (d *decision) trackHealth() {
	runs := map[string]runHealth{}
	for _, c := range d.observed.Copies {
		if c.Run == "" {
			continue
		}
		r := d.runs[c.UID]
		if r.id != c.Run {
			r = runHealth{id: c.Run, since: d.now}
		}
		if r.health != c.Health {
			r.health, r.since = c.Health, d.now
		}
		r.proven = r.proven || r.health == Healthy && (d.observed.ControlPlane || d.now.Sub(r.since) >= minReadyTime)
		runs[c.UID] = r
	}
	d.runs = runs
}

// hasHealth reports whether the copy runs, and has had this health for at least that long.
func (d *decision) hasHealth(c Copy, health Health, atLeast time.Duration) bool {
	r, running := d.runs[c.UID]
	return running && r.health == health && d.now.Sub(r.since) >= atLeast
}

// isWanted reports whether the copy is a pod of the DaemonSet that is neither terminating nor rejected.
func (d *decision) isWanted(c Copy) bool {
	return !c.Static && !c.Terminating && c.UID != d.actions.History.Rejected
}

// isProven reports whether the copy is a wanted pod that has been proven and is still healthy.
func (d *decision) isProven(c Copy) bool {
	return d.isWanted(c) && d.runs[c.UID].proven && c.Health == Healthy
}

func (d *decision) anyCopy(test func(Copy) bool) bool {
	return slices.ContainsFunc(d.observed.Copies, test)
}

// checkpointProvenPod makes the newest proven pod's revision the current checkpoint.
func (d *decision) checkpointProvenPod() {
	for _, c := range slices.Backward(d.observed.Copies) {
		if c.Listed && d.isProven(c) {
			d.actions.SourcePod = c.UID
			d.actions.History = d.actions.History.withCurrent(c, d.observed.Elected)
			return
		}
		// While the checkpointed pod runs, an older one does not take its place.
		if d.isWanted(c) && c.UID == d.observed.History.Current.Pod && c.Run != "" && !d.hasHealth(c, Unhealthy, d.scaled(unhealthyGrace)) {
			return
		}
	}
}

// applyLeaderProbe applies the controller's leader probe to the current revision: it marks the revision as working, or rejects it
// and restores the previous one. The probe counts only if the other running revisions stayed the same while it ran. The current
// revision need not have run all that time, since many mistakes make a component exit only once it leads.
func (d *decision) applyLeaderProbe() {
	history, probe := &d.actions.History, d.observed.LeaderProbe
	current := history.Current
	running := runningRevisions{current: current.Revision, others: d.otherRevisions(current.Revision)}
	runsNow := d.anyCopy(func(c Copy) bool { return c.Run != "" && c.Revision == running.current })
	running.hasRun = runsNow || d.running.hasRun && d.running.current == running.current
	if d.running != running {
		d.running, d.runningSince = running, d.now
	}
	if !d.observed.Elected || current == (Entry{}) || !running.hasRun || probe.Began.Before(d.runningSince) {
		return
	}
	alone := running.others == ""
	// The probe does not say which pod held the lease. A broken controller manager never deletes the old pod, so both keep
	// running. If the old revision is known to work, blame the new one.
	suspect := alone && history.Previous != (Entry{}) ||
		history.Previous.Worked && !d.anyCopy(func(c Copy) bool { return c.Terminating && c.Run != "" })
	switch {
	case probe.Working && alone:
		history.Current.Worked = true
	case !probe.Working && !current.Worked && suspect:
		*history = History{Current: history.Previous, Rejected: current.Pod}
		d.actions.SourcePod = ""
	}
}

// otherRevisions returns the other running revisions, sorted and joined by spaces. It skips static pods with no revision, which are
// being removed.
func (d *decision) otherRevisions(revision string) string {
	var others []string
	for _, c := range d.observed.Copies {
		if c.Run != "" && c.Revision != revision && c.Revision != "" {
			others = append(others, c.Revision)
		}
	}
	slices.Sort(others)
	return strings.Join(slices.Compact(others), " ")
}

// dropIfAbsent drops the checkpoint of a DaemonSet that has left this node.
func (d *decision) dropIfAbsent() {
	if d.trueFor(&d.absentSince, d.observed.hasLeftNode()) >= absentTimeout {
		d.actions.History, d.actions.SourcePod = History{}, ""
	}
}

// setReadinessGates decides each pod's readiness gate, and whether the DaemonSet is settled. A gate becomes true only once the pod's
// checkpoint is on disk, because the DaemonSet controller then deletes the old pod.
func (d *decision) setReadinessGates() {
	saved := d.observed.History
	for _, c := range d.observed.Copies {
		undecided := d.hasHealth(c, Unknown, 0) || d.hasHealth(c, Healthy, 0) && !d.runs[c.UID].proven
		if !c.Listed || c.Terminating || undecided && d.isWanted(c) {
			continue
		}
		passes := d.isWanted(c) && saved.Has(c.Revision) && d.runs[c.UID].proven && !d.hasHealth(c, Unhealthy, d.scaled(unhealthyGrace))
		d.actions.Gates = append(d.actions.Gates, Gate{UID: c.UID, Proven: passes})
	}
	// Worked is set just after a pivot or a rollout ends. That unsaved change must not make the node look unhealthy again.
	saved.Current.Worked = d.actions.History.Current.Worked
	d.actions.Settled = d.actions.SourcePod != "" && d.actions.History == saved && d.observed.Active == "" && len(d.observed.Copies) == 1
}

// scaled multiplies a timeout by the machine's Slowness, so that a slow machine does not stop each start before it completes.
func (d *decision) scaled(usual time.Duration) time.Duration {
	return usual * time.Duration(max(d.observed.Slowness, 1))
}
