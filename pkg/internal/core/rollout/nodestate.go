package rollout

import (
	"fmt"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/checks"
	"github.com/bootlet/bootlet/pkg/internal/api/kubeletconfig"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
)

// NodeState is the rollout state that a node's agent stores across reboots.
type NodeState struct {
	Progress Progress `json:"progress"`
	// Applied are the parts of the last permit that was Done.
	Applied []string `json:"applied,omitempty"`
	// AppliedBefore is what Applied was before that. It is restored if the node goes back in the change's probation.
	AppliedBefore []string `json:"appliedBefore,omitempty"`
	// Trial identifies this attempt at the change, so that a change which is reverted and made again gets a new trial.
	Trial string `json:"trial,omitempty"`
	// Baseline are the checks that passed before the present change. They outlast a reboot, just after which fewer pass.
	Baseline []checks.Name `json:"baseline,omitempty"`
	// PassedAt is when the trial of the present change passed.
	PassedAt time.Time `json:"passedAt,omitzero"`
	// TriedIn is the UID of the pod that was permitted to try the change.
	TriedIn string `json:"-"`
}

// NodeObservation is what a node's agent knows about its permit and its kubelets.
type NodeObservation struct {
	Permit Permit
	PodUID string
	// Wanted is the pod's binary and flags with the permit's config. It is nil until the pod's runner has checked them.
	Wanted     *nodestate.Revision
	Checkpoint nodestate.Revision
	// Failure is the last failure of Wanted in that pod. FailedIn is the trial in which that happened, if any.
	Failure, FailedIn string
	// Probation is for how long after its trial a failure still counts against a change.
	Probation time.Duration
	// Undecided says that the previous kubelet is being checked, to learn whether the change has caused a failure.
	Undecided bool
}

// WantedRevision returns a pod's desired revision with the permit's config and the kubelet's defaults merged in. host holds an adopted
// host's own settings. A change that an earlier release has already reported on gets no defaults: a new eviction threshold must
// arrive in a rollout, and not with a new bootlet.
func (r NodeState) WantedRevision(desired nodestate.Revision, permit Permit, host kubeletconfig.Settings) (nodestate.Revision, error) {
	var err error
	wanted := desired
	if wanted.Config, err = EffectiveConfig(desired.Config, permit.Config); err != nil {
		return wanted, err
	}
	if r.Progress.HasDefaults || r.Progress.Change != permit.Change {
		wanted.Config, err = kubeletconfig.Settings{Flags: wanted.Args, Config: wanted.Config}.ConfigWithDefaults(host)
	}
	return wanted, err
}

// Update returns the node's next state, with the Progress to report, and whether the wanted revision may be tried now.
func (r NodeState) Update(observed NodeObservation, now time.Time) (next NodeState, try bool) {
	permit := observed.Permit
	if r.Progress.Change != permit.Change {
		if observed.Wanted == nil && permit.Invalid == "" {
			return r, false
		}
		r = NodeState{Applied: r.Applied, Trial: trialID(permit.Change, now), Progress: Progress{
			Change: permit.Change, Unapplied: Unapplied(permit.Parts, r.Applied), FailedBefore: r.Progress.Failure != "", Failure: permit.Invalid,
			LastFailure: r.Progress.LastFailure, HasDefaults: true,
		}}
	}
	p := &r.Progress
	if p.Failure == "" && !p.Done && r.TriedIn != "" && r.TriedIn != observed.PodUID {
		p.Failure = "its pod ended during the trial"
	}
	if observed.Wanted == nil || permit.Invalid != "" {
		return r, false
	}
	wasDone := p.Done
	p.Version = observed.Wanted.Version
	p.Done = observed.Wanted.ID() == observed.Checkpoint.ID()
	p.NeedsDrain = NeedsDrain(observed.Checkpoint, *observed.Wanted)
	if wasDone && !p.Done && p.Tried {
		r.Applied, p.Tried, p.WentBack = r.AppliedBefore, false, true
	}
	p.WentBack = p.WentBack && (observed.Undecided || permit.Stage == Permitted)
	switch {
	case p.Done && !wasDone:
		r.AppliedBefore, r.Applied, p.Failure = r.Applied, permit.Parts, ""
		p.Tried = r.TriedIn != ""
		if p.Tried {
			r.PassedAt = now
		}
		if p.LastFailure.blocks(permit.Parts, p.Unapplied) && p.Tried {
			p.LastFailure = FailedChange{}
		}
		r.TriedIn = ""
	case p.Done && p.Failure == "" && observed.Failure != "" && now.Sub(r.PassedAt) < observed.Probation:
		r = r.WithFailure("soon after its trial, "+observed.Failure, permit.Retry)
	case !p.Done && p.Failure == "" && observed.FailedIn == r.Trial:
		r = r.WithFailure(observed.Failure, permit.Retry)
	}
	return r, !p.Done && p.Failure == "" && !p.WentBack && permit.Stage == Permitted
}

// WithNewTrial returns the state in which the same change is tried from the start.
func (r NodeState) WithNewTrial(now time.Time) NodeState {
	r.Trial, r.TriedIn = trialID(r.Progress.Change, now), ""
	return r
}

func trialID(change string, now time.Time) string {
	return fmt.Sprintf("%s.%x", change, now.UnixNano())
}

// WithFailure returns the state in which the change has failed, under that value of Settings.Retry.
func (r NodeState) WithFailure(why, retry string) NodeState {
	r.Progress.Failure, r.Progress.LastFailure = why, FailedChange{r.Progress.Unapplied, why, retry}
	return r
}
