package rollout

import (
	"fmt"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/kubeletconfig"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
)

// Record is what a node keeps of rollouts, across reboots.
type Record struct {
	Progress Progress `json:"progress"`
	// Applied are the parts of the last Order that was Done.
	Applied []string `json:"applied,omitempty"`
	// Trial names this coming of the change: one that is reverted and made again is tried afresh.
	Trial string `json:"trial,omitempty"`
	// PassedAt is when the trial of the present change passed.
	PassedAt time.Time `json:"passedAt,omitzero"`
	// TriedIn is the pod that was permitted to try it.
	TriedIn string `json:"-"`
}

// Seen is what a node knows of its Order.
type Seen struct {
	Order  Order
	PodUID string
	// Wanted is the pod's binary and flags with the Order's config. It is nil until the pod's runner has checked them.
	Wanted     *nodestate.Revision
	Checkpoint nodestate.Revision
	// Failure is the last of Wanted in that pod, and FailedIn the Trial in which that happened, if any.
	Failure, FailedIn string
	// Probation is for how long after its trial a failure still counts against a change.
	Probation time.Duration
}

// Wanted is a pod's revision with an Order's config and the kubelet's defaults. host is an adopted host's own settings.
// A change that an earlier release has answered gets no defaults: a new eviction threshold must not come with a new bootlet, but in a rollout.
func (r Record) Wanted(desired nodestate.Revision, order Order, host kubeletconfig.Settings) (wanted nodestate.Revision, err error) {
	wanted = desired
	if wanted.Config, err = Effective(desired.Config, order.Config); err != nil {
		return wanted, err
	}
	if r.Progress.HasDefaults || r.Progress.Change != order.Change {
		wanted.Config, err = kubeletconfig.Settings{Flags: wanted.Args, Config: wanted.Config}.ConfigWithDefaults(host)
	}
	return wanted, err
}

// Answer gives the node's next Record, and whether Wanted may be tried now.
func (r Record) Answer(seen Seen, now time.Time) (next Record, try bool) {
	order := seen.Order
	if r.Progress.Change != order.Change {
		if seen.Wanted == nil && order.Invalid == "" {
			return r, false
		}
		r = Record{Applied: r.Applied, Trial: fmt.Sprintf("%s.%x", order.Change, now.UnixNano()), Progress: Progress{
			Change: order.Change, Fresh: Fresh(order.Parts, r.Applied), FailedBefore: r.Progress.Failure != "", Failure: order.Invalid,
			Memory: r.Progress.Memory, HasDefaults: true,
		}}
	}
	p := &r.Progress
	if p.Failure == "" && !p.Done && r.TriedIn != "" && r.TriedIn != seen.PodUID {
		p.Failure = "its pod ended during the trial"
	}
	if seen.Wanted == nil || order.Invalid != "" {
		return r, false
	}
	wasDone := p.Done
	p.Version = seen.Wanted.Version
	p.Done = seen.Wanted.ID() == seen.Checkpoint.ID()
	p.NeedsDrain = NeedsDrain(seen.Checkpoint, *seen.Wanted)
	switch {
	case p.Done && !wasDone:
		r.Applied, p.Failure = order.Parts, ""
		p.Tried = r.TriedIn != ""
		if p.Tried {
			r.PassedAt = now
		}
		if p.Memory.bars(order.Parts, p.Fresh) && p.Tried {
			p.Memory = Memory{}
		}
		r.TriedIn = ""
	case p.Done && p.Failure == "" && seen.Failure != "" && now.Sub(r.PassedAt) < seen.Probation:
		p.Failure = "soon after its trial, " + seen.Failure
		p.Memory = Memory{p.Fresh, p.Failure, order.Retry}
	case !p.Done && p.Failure == "" && seen.FailedIn == r.Trial:
		p.Failure = seen.Failure
		p.Memory = Memory{p.Fresh, p.Failure, order.Retry}
	}
	return r, !p.Done && p.Failure == "" && order.Stage == Permitted
}
