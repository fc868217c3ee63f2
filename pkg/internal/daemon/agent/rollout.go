package agent

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/checks"
	"github.com/bootlet/bootlet/pkg/internal/api/kubeletconfig"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
	"github.com/bootlet/bootlet/pkg/internal/core/seat"
	"github.com/bootlet/bootlet/pkg/internal/feature/health"
	"github.com/bootlet/bootlet/pkg/internal/system/seatdir"
	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
)

// rolloutState is this node's state in the current rollout.
type rolloutState struct {
	record  rollout.NodeState
	attempt trialAttempt
}

// trialAttempt is a trial that has been permitted. It is stored on tmpfs, so it survives a restart of the agent but not a reboot.
type trialAttempt struct {
	Trial  string `json:"trial"`
	PodUID string `json:"podUID"`
	// Before is the node with its pods as they were before the trial.
	Before  *rollout.NodeLoad `json:"before"`
	Yielded bool              `json:"yielded"`
	// Checks compares the node's pods before and after the change. Expected and Retry are the permit's.
	Checks   rollout.Comparison `json:"checks,omitzero"`
	Expected []checks.Name      `json:"expected,omitempty"`
	Retry    string             `json:"retry,omitempty"`
}

// newAttempt returns an attempt at the node's trial. It still requires the checks that passed before an interrupted attempt.
func newAttempt(record rollout.NodeState) trialAttempt {
	return trialAttempt{Trial: record.Trial, Checks: rollout.Comparison{Passed: record.Baseline}}
}

func attemptFile(node nodestate.Node) statefile.File[trialAttempt] {
	return statefile.File[trialAttempt]{Dir: statefile.Dir{node.Path(nodestate.RunDir)}, Name: "attempt.json", Version: 1}
}

// loadRolloutState reads the state that the last agent left. If its files are missing, the current permit is handled from the start.
func loadRolloutState(node nodestate.Node) (o rolloutState) {
	o.record, _ = rolloutFile(node).Read()
	o.attempt, _ = attemptFile(node).Read()
	if o.attempt.Trial == o.record.Trial && !o.record.Progress.Done {
		o.record.TriedIn = o.attempt.PodUID
	}
	return o
}

// postponeTrial withdraws the permit without counting a failure, so that the previous kubelet takes the seat.
// The trial begins again once the API answers.
func (a *agent) postponeTrial(why string) error {
	a.log.Warn("postponed the kubelet's trial", "reason", why)
	a.rollout.record.TriedIn = ""
	a.rollout.attempt = newAttempt(a.rollout.record)
	a.rollout.attempt.Yielded = true
	return errors.Join(a.seatDir.SetPermit(seatdir.Permit{}), attemptFile(a.node).Write(a.rollout.attempt))
}

func rolloutFile(node nodestate.Node) statefile.File[rollout.NodeState] {
	return statefile.File[rollout.NodeState]{Dir: node.StateDirs(), Name: "rollout.json", Version: 1}
}

// syncPermit computes this node's progress from the controller's permit on the kubelet pod, and passes the permit to
// the pod's runner.
func (a *agent) syncPermit(ctx context.Context, view seatdir.View, checkpoint nodestate.ProvenKubelets) error {
	a.awaitsBaseline = false
	pods, known := a.api.Pods()
	if !known || len(checkpoint.Revisions) == 0 {
		return nil
	}
	pod := rollout.TargetPod(pods)
	if pod == nil || rollout.PermitOf(pod).Change == "" {
		return a.seatDir.SetPermit(seatdir.Permit{})
	}
	seen, err := a.observeRollout(pod, view, checkpoint)
	if err != nil {
		return err
	}
	// While the predecessor of a suspect is being checked, it is open whether the change has failed.
	seen.Undecided = a.comparison().Suspect != ""
	if seen.Undecided {
		seen.Failure, seen.FailedIn = "", ""
	}
	record, try := a.rollout.record.Update(seen, time.Now())
	if try && record.TriedIn == "" && (!seen.Undecided || record.Trial != a.rollout.record.Trial) {
		a.rollout.record = record
		if try, err = a.beginTrial(ctx, view, seen); err != nil {
			return err
		}
		record = a.rollout.record
	}
	a.rollout.record = record
	a.setProgress(record.Progress)
	var permit seatdir.Permit
	// The permit stays after the trial, since the runner may not have read the new proven kubelet yet.
	if seen.Wanted != nil && (try || seen.Undecided && record.Progress.WentBack || record.Progress.Done || record.Progress.Failure != "") {
		permit = seatdir.Permit{PodUID: seen.PodUID, Change: record.Progress.Change, Trial: record.Trial, Runs: *seen.Wanted}
		if !record.Progress.Done {
			permit.Failure = record.Progress.Failure
		}
	}
	return errors.Join(a.seatDir.SetPermit(permit), rolloutFile(a.node).Write(record))
}

// observeRollout collects the input of a rollout decision: the pod's permit, the revision that the pod wants
// with its config merged in, and that revision's failures.
func (a *agent) observeRollout(
	pod *corev1.Pod, view seatdir.View, checkpoint nodestate.ProvenKubelets,
) (seen rollout.NodeObservation, err error) {
	seen = rollout.NodeObservation{
		Permit: rollout.PermitOf(pod), PodUID: string(pod.UID), Checkpoint: checkpoint.Revisions[0],
		Probation: a.settings.Seat.FailureWindow.Duration,
	}
	i := slices.IndexFunc(view.Desired, func(desired seatdir.Candidate) bool { return desired.BelongsToPod(seen.PodUID) })
	if permit := a.seatDir.Permit(); i < 0 && permit.PodUID == seen.PodUID && permit.Change == seen.Permit.Change {
		seen.Wanted = &permit.Runs // the pod's runner has exited, as it does after a failure
	} else if i >= 0 {
		wanted := view.Desired[i].Runs
		// The node checks the config itself, and does not rely on the controller's check.
		if err := kubeletconfig.CheckConfig(seen.Permit.Config); err != nil {
			seen.Permit.Invalid = cmp.Or(seen.Permit.Invalid, err.Error())
		} else if wanted, err = a.rollout.record.WantedRevision(wanted, seen.Permit, a.hostKubelet()); err != nil {
			return seen, err
		}
		seen.Wanted = &wanted
	}
	if seen.Wanted != nil {
		if record := view.Records[seat.PodID(seen.PodUID, seen.Wanted.ID())]; !record.Proven {
			seen.Failure = record.Verdict()
			if record.Quarantined {
				seen.FailedIn = record.Trial
			}
		}
	}
	return seen, nil
}

// hostKubelet returns the flags and config of an adopted node's original kubelet. It is empty on other nodes.
func (a *agent) hostKubelet() kubeletconfig.Settings {
	if adoption := a.settings.Adoption; adoption != nil {
		return kubeletconfig.Settings{Flags: adoption.Flags, Config: adoption.Config}
	}
	return kubeletconfig.Settings{}
}

// readNodeLoad reads the Node, all its pods and the runtime's sandboxes. It asks the API, since the agent caches
// only the pods of kube-system.
func (a *agent) readNodeLoad(ctx context.Context) (rollout.NodeLoad, error) {
	host, err := a.healthHost()
	if err != nil {
		return rollout.NodeLoad{}, err
	}
	return health.ProbePod{Host: host, Runtime: a.runtime}.ReadLoad(ctx)
}

// setProgress stores the node's progress in the rollout, and triggers its publication on the Node if it has changed.
func (a *agent) setProgress(progress rollout.Progress) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !reflect.DeepEqual(progress, a.progress) {
		a.progress = progress
		a.nodeUpdateDue.Raise()
	}
}

// beginTrial checks that the node's pods fit the new kubelet, and records what works before it. It reports whether the trial may
// begin now.
func (a *agent) beginTrial(ctx context.Context, view seatdir.View, seen rollout.NodeObservation) (begun bool, err error) {
	record, attempt := &a.rollout.record, &a.rollout.attempt
	if attempt.Trial != record.Trial {
		*attempt = newAttempt(*record)
	}
	before, err := a.readNodeLoad(ctx)
	if err != nil {
		return false, err
	}
	if noRoom := before.CheckPodsFit(seen.Checkpoint, *seen.Wanted); noRoom != nil {
		record.Progress.Failure = noRoom.Error()
		return false, nil
	}
	if a.awaitsBaseline = !a.takeBaseline(ctx, view, seen.Checkpoint); a.awaitsBaseline {
		return false, nil
	}
	attempt.PodUID, attempt.Before, attempt.Expected, attempt.Retry = seen.PodUID, &before, seen.Permit.Expected, seen.Permit.Retry
	if err := attemptFile(a.node).Write(*attempt); err != nil {
		return false, err
	}
	record.TriedIn, record.Baseline = seen.PodUID, attempt.Checks.Passed
	a.seatDir.WaitForNoStartingPods(ctx)
	return true, nil
}
