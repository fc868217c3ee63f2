package agent

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/artifact/store"
	"github.com/bootlet/bootlet/pkg/internal/core/seat"
	"github.com/bootlet/bootlet/pkg/internal/system/seatdir"
	"github.com/bootlet/bootlet/pkg/internal/system/systemd"
)

// advanceTrial evaluates the self-hosted kubelet that holds the seat, and records it as proven or failed once
// its trial is decided. A revision that is checkpointed already needs only a healthy start.
func (a *agent) advanceTrial(ctx context.Context, view seatdir.View, checkpoint nodestate.ProvenKubelets) (onTrial bool, err error) {
	holder := view.Holder
	if holder == nil || !holder.SelfHosted() || holder.Phase != seat.Serving || a.comparison().Suspect == holder.Revision {
		return false, nil
	}
	event := seat.Event{Type: seat.Proven, Term: holder.Term}
	if checkpoint.IsLast(holder.Revision) {
		_, err = a.seatDir.Step(ctx, event)
		return false, err
	}
	runs, isCandidate := view.HolderRevision()
	switch result, why := a.evaluateTrial(ctx, view, checkpoint); {
	case !isCandidate || result == seat.TrialRunning || result == seat.TrialInconclusive && holder.Trial == "":
		return true, nil
	// The first time that the API is unreachable in a trial, assume an outage and retry. If it happens again after
	// the old kubelet has reached the API, the new kubelet fails.
	case result == seat.TrialInconclusive && !a.rollout.attempt.Yielded:
		return true, a.postponeTrial(why)
	case result != seat.TrialPassed:
		event.Type, event.Detail = seat.FailedTrial, why
		// A regression fails the change only if it ends once the predecessor is back.
		if comparison := a.comparison(); len(comparison.Regressions) > 0 && why == harmMessage(comparison) {
			comparison.Suspect = holder.Revision
			if err := a.setComparison(comparison); err != nil {
				return true, err
			}
		}
	default:
		if err := a.checkpointKubelet(runs); err != nil {
			return true, fmt.Errorf("checkpoint kubelet %s: %w", runs.Version, err)
		}
		a.log.Info("checkpointed the kubelet", "version", runs.Version, "revision", holder.Revision)
		a.trialDue.Raise()
		a.fallbacksDue.Raise()
		a.checksDue.Raise()
	}
	_, err = a.seatDir.Step(ctx, event)
	return false, err
}

// evaluateTrial checks the holder's Lease, its health, the canary, the probe pod and the node's pods. It returns the trial's
// result so far, with the reason.
func (a *agent) evaluateTrial(agentCtx context.Context, view seatdir.View, checkpoint nodestate.ProvenKubelets) (seat.TrialResult, string) {
	holder := view.Holder
	ctx, cancel := context.WithTimeout(agentCtx, requestTimeout)
	defer cancel()
	renewed, interval, leaseErr := a.leaseRenewal(ctx)
	host, hostErr := a.readNodeLoad(ctx)
	// A full node runs no canary, since the kubelet would evict a workload to admit it.
	running, _ := view.HolderRevision()
	canaryRan, canaryErr := hostErr == nil && host.FreeSlots(running) <= 0, hostErr
	if !canaryRan && hostErr == nil {
		canaryRan, canaryErr = a.runCanaryPod(ctx, holder.Term)
	}
	now := seatdir.Now()
	if errors.Join(leaseErr, canaryErr) != nil || a.apiInReachSince < holder.Since || systemd.ShuttingDown(ctx) {
		a.apiInReachSince = now
	}
	observed := seat.TrialObservation{
		Up: now.Since(holder.Since), APIReachable: now.Since(a.apiInReachSince), LeaseAge: time.Since(renewed),
		Healthy: nodestate.CheckKubelet(ctx) == nil, NoCanary: !canaryRan,
	}
	if before := a.rollout.attempt.Before; before != nil && hostErr == nil && holder.Trial != "" {
		observed.Harm, observed.BecameNotReady = host.HarmSince(*before), host.BecameNotReady(*before)
	}
	if predecessor, found := checkpoint.Last(); found && holder.Trial != "" {
		a.compareInTrial(agentCtx, view, predecessor, &observed)
	}
	// The Lease and the health check count only if no other kubelet has held the seat meanwhile.
	if current := a.seatDir.Read().Holder; current == nil || current.Term != holder.Term {
		return seat.TrialRunning, ""
	}
	period := a.settings.Seat.TrialPeriod.Duration
	return observed.Evaluate(period, max(a.settings.Seat.TrialDeadline.Duration, period+interval))
}

// leaseRenewal returns when the node's Lease was last renewed, and how often the kubelet renews it.
func (a *agent) leaseRenewal(ctx context.Context) (at time.Time, interval time.Duration, err error) {
	client, err := a.api.client()
	if err != nil {
		return at, 0, err
	}
	lease, err := client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(ctx, a.settings.Name, metav1.GetOptions{})
	if err != nil || lease.Spec.RenewTime == nil {
		return at, 0, err
	}
	return lease.Spec.RenewTime.Time, time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second / 4, nil
}

// checkpointKubelet makes a proven revision the one that the system kubelet runs. It first copies the binary to every state directory.
func (a *agent) checkpointKubelet(proven nodestate.Revision) error {
	a.provenKubeletsLock.Lock()
	defer a.provenKubeletsLock.Unlock()
	if err := store.New(a.node.StateDirs()).Replicate(proven.SHA256); err != nil {
		return err
	}
	return a.node.ProvenKubeletsFile().Write(a.node.ProvenKubelets().WithLast(proven))
}
