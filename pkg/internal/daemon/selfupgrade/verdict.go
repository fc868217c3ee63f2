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

// role is one of bootlet's long-lived processes.
type role struct {
	name string
	// process is zero while there is none.
	process linux.Process
	// onCandidate says that the process is the bootlet on trial itself, and not a program that this has started.
	onCandidate bool
	// ends grows each time the role has ended, also where nobody saw its process.
	ends int
	// container is empty for a unit.
	container string
}

// evidence is the node at one instant.
type evidence struct {
	roles []role
	// blind says that a query has failed, and so roles may be missing.
	blind bool
	// lack is the first thing that keeps the node from being well, and offline why the API does not answer it.
	lack, offline string
	// fallbacks counts the kubelets that have lost the seat by failing. fallback is the last one's reason.
	fallbacks int
	fallback  string
}

func (e evidence) role(name string) (role, bool) {
	if i := slices.IndexFunc(e.roles, func(r role) bool { return r.name == name }); i >= 0 {
		return e.roles[i], true
	}
	return role{}, false
}

// stage is one part of a trial. It passes when all has been well for period without a break.
type stage struct{ period, deadline time.Duration }

// trial is what is remembered from one piece of evidence to the next.
type trial struct {
	stage
	// offlineLimit ends a trial before the cluster takes the node for lost.
	offlineLimit time.Duration
	fallbacks    int
	// moved are the roles that should be on the candidate, as they were first seen there.
	moved map[string]role

	began, onlineAt, wellSince seat.Instant
	well                       bool
}

type verdict struct {
	passed bool
	// failure is final, and culprit is the role whose log explains it, if one does.
	failure, culprit string
}

// enter begins a stage, for which these roles have just been ended.
func (t trial) enter(s stage, now seat.Instant, ended ...role) trial {
	moved := map[string]role{}
	maps.Copy(moved, t.moved)
	for _, r := range ended {
		moved[r.name] = role{name: r.name, ends: r.ends + 1}
	}
	return trial{stage: s, offlineLimit: t.offlineLimit, fallbacks: t.fallbacks, moved: moved, began: now, onlineAt: now}
}

// judge fails a trial at the first role or kubelet that ends. Anything else gets until the deadline to mend.
func (t trial) judge(e evidence, now seat.Instant) (trial, verdict) {
	t.moved = maps.Clone(t.moved)
	var late, culprit string
	for _, name := range slices.Sorted(maps.Keys(t.moved)) {
		first := t.moved[name]
		r, found := e.role(name)
		seen := first.process != linux.Process{}
		switch {
		case !found && e.blind:
		case r.ends > first.ends, seen && r.process != first.process:
			return t, verdict{failure: name + " ended", culprit: name}
		case r.onCandidate:
			first.process = r.process
			t.moved[name] = first
		case late == "":
			late, culprit = name+" does not run on it", name
		}
	}
	if e.fallbacks > t.fallbacks {
		return t, verdict{failure: "a kubelet failed under it: " + e.fallback}
	}
	if e.offline == "" {
		t.onlineAt = now
	} else if now.Since(t.onlineAt) >= t.offlineLimit {
		return t, verdict{failure: fmt.Sprintf("the node could not reach the API for %s: %s", t.offlineLimit, e.offline)}
	}
	lack := cmp.Or(late, e.offline, e.lack)
	if e.blind {
		lack = cmp.Or(lack, "the node could not be examined")
	}
	if !t.well {
		t.wellSince = now
	}
	t.well = lack == ""
	switch {
	case t.well:
		// A period that has begun by the deadline may run to its end.
		return t, verdict{passed: now.Since(t.wellSince) >= t.period}
	case now.Since(t.began) >= t.deadline:
		return t, verdict{failure: fmt.Sprintf("after %s, %s", t.deadline, lack), culprit: culprit}
	}
	return t, verdict{}
}
