package selfupgrade

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/core/seat"
	"github.com/bootlet/bootlet/pkg/internal/util/linux"
)

// daemon is one of bootlet's long-lived processes: a systemd unit, or the runner in a kubelet pod.
type daemon struct {
	name string
	// process is zero while there is none.
	process linux.Process
	// onCandidate says that the process is the bootlet on trial itself, and not a program that this has started.
	onCandidate bool
	// exits counts the daemon's exits, including those of processes that were never observed.
	exits int
	// container is empty for a unit.
	container string
}

// observation is the node's state at one instant.
type observation struct {
	daemons []daemon
	// queryFailed says that daemons may be missing from the list.
	queryFailed bool
	// firstProblem is the first reason why the node is unhealthy, and apiProblem is why it cannot reach the API.
	firstProblem, apiProblem string
	// fallbacks counts the kubelets that have lost the seat by failing. fallbackReason is the last one's failure.
	fallbacks      int
	fallbackReason string
}

func (e observation) daemonNamed(name string) (daemon, bool) {
	if i := slices.IndexFunc(e.daemons, func(r daemon) bool { return r.name == name }); i >= 0 {
		return e.daemons[i], true
	}
	return daemon{}, false
}

// stage is one part of a trial. It passes when the node has been healthy for period without a break.
type stage struct{ period, deadline time.Duration }

// trial is the state that is carried from one observation to the next.
type trial struct {
	stage
	// offlineTimeout fails a trial before the cluster considers the node lost.
	offlineTimeout time.Duration
	fallbacks      int
	// moved holds the daemons that should run the new build, each as it was first observed on that build.
	moved map[string]daemon

	began, onlineAt, healthySince seat.Instant
	healthy                       bool
}

// trialResult is the result of a stage. It is zero while the stage continues.
type trialResult struct {
	passed bool
	// failure says why the trial has failed, and culprit names the daemon whose log explains it, if one does.
	failure, culprit string
}

// beginStage returns the trial at the start of a stage, for which these daemons have just been stopped.
func (t trial) beginStage(s stage, now seat.Instant, ended ...daemon) trial {
	moved := map[string]daemon{}
	maps.Copy(moved, t.moved)
	for _, r := range ended {
		moved[r.name] = daemon{name: r.name, exits: r.exits + 1}
	}
	return trial{stage: s, offlineTimeout: t.offlineTimeout, fallbacks: t.fallbacks, moved: moved, began: now, onlineAt: now}
}

// evaluate returns the trial's next state and result for an observation. An exit of a moved daemon or a failed
// kubelet fails the trial at once, and other problems only if they last until the deadline.
func (t trial) evaluate(e observation, now seat.Instant) (trial, trialResult) {
	t.moved = maps.Clone(t.moved)
	var late, culprit string
	for _, name := range slices.Sorted(maps.Keys(t.moved)) {
		first := t.moved[name]
		r, found := e.daemonNamed(name)
		seen := first.process != linux.Process{}
		switch {
		case !found && e.queryFailed:
		case r.exits > first.exits, seen && r.process != first.process:
			return t, trialResult{failure: name + " ended", culprit: name}
		case r.onCandidate:
			first.process = r.process
			t.moved[name] = first
		case late == "":
			late, culprit = name+" does not run on it", name
		}
	}
	if e.fallbacks > t.fallbacks {
		return t, trialResult{failure: "a kubelet failed under it: " + e.fallbackReason}
	}
	if e.apiProblem == "" {
		t.onlineAt = now
	} else if now.Since(t.onlineAt) >= t.offlineTimeout {
		return t, trialResult{failure: fmt.Sprintf("the node could not reach the API for %s: %s", t.offlineTimeout, e.apiProblem)}
	}
	problem := cmp.Or(late, e.apiProblem, e.firstProblem)
	if e.queryFailed {
		problem = cmp.Or(problem, "the node could not be examined")
	}
	if !t.healthy {
		t.healthySince = now
	}
	t.healthy = problem == ""
	switch {
	case t.healthy:
		// A period that has begun by the deadline may run to its end.
		return t, trialResult{passed: now.Since(t.healthySince) >= t.period}
	case now.Since(t.began) >= t.deadline:
		return t, trialResult{failure: fmt.Sprintf("after %s, %s", t.deadline, problem), culprit: culprit}
	}
	return t, trialResult{}
}
