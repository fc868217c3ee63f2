package agent

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/node"
	"github.com/bootlet/bootlet/pkg/internal/revision"
	"github.com/bootlet/bootlet/pkg/internal/seat"
	"github.com/bootlet/bootlet/pkg/internal/seattable"
	"github.com/bootlet/bootlet/pkg/internal/store"
	"github.com/bootlet/bootlet/pkg/internal/systemd"
)

// tryHolder proves a self-hosted kubelet. The checkpointed revision needs only a healthy start.
func (a *agent) tryHolder(ctx context.Context, view seattable.View, checkpoint revision.Checkpoint) (onTrial bool, err error) {
	holder := view.Holder
	if holder == nil || !holder.SelfHosted() || holder.Phase != seat.Serving {
		return false, nil
	}
	news := seat.News{Event: seat.Proven, Tenure: holder.Tenure}
	if checkpoint.Is(holder.Revision) {
		_, err = a.table.Step(ctx, news)
		return false, err
	}
	runs, offered := view.Seated()
	switch verdict, why := a.examine(ctx, holder); {
	case !offered || verdict == seat.TrialGoesOn:
		return true, nil
	case verdict == seat.TrialFailed:
		news.Event, news.Detail = seat.FailedTrial, why
	default:
		if err := a.keep(runs); err != nil {
			return true, fmt.Errorf("checkpoint kubelet %s: %w", runs.Version, err)
		}
		a.log.Info("checkpointed the kubelet", "version", runs.Version, "revision", holder.Revision)
		a.trial.Raise()
		a.fallbacks.Raise()
	}
	_, err = a.table.Step(ctx, news)
	return false, err
}

// examine gathers the evidence of a trial.
func (a *agent) examine(ctx context.Context, holder *seat.Holder) (seat.TrialVerdict, string) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	renewed, leaseErr := a.leaseRenewal(ctx)
	host, hostErr := a.host(ctx)
	// A static pod that does not fit would take a workload's place.
	canaryRan, canaryErr := hostErr == nil && host.Full(), hostErr
	if !canaryRan && hostErr == nil {
		canaryRan, canaryErr = a.flyCanary(ctx, holder.Tenure)
	}
	now := seattable.Now()
	if errors.Join(leaseErr, canaryErr, a.runtime.Ping(ctx)) != nil || a.apiInReachSince < holder.Since || systemd.ShuttingDown(ctx) {
		a.apiInReachSince = now
	}
	probe := node.NewKubeletProbe()
	defer probe.Close()
	evidence := seat.Trial{
		Up: now.Since(holder.Since), APIInReach: now.Since(a.apiInReachSince), LeaseAge: time.Since(renewed), Answers: probe.Check(ctx) == nil,
		NoCanary: !canaryRan,
	}
	if before := a.orders.before; before != nil && hostErr == nil && holder.Trial != "" {
		evidence.Harm, evidence.Unready = host.HarmSince(*before), host.LessReadyThan(*before)
	}
	// The Lease and the answer count only if no other kubelet has had the seat meanwhile.
	if current := a.table.Look().Holder; current == nil || current.Tenure != holder.Tenure {
		return seat.TrialGoesOn, ""
	}
	return evidence.Verdict(a.settings.Seat.TrialPeriod.Duration, a.settings.Seat.TrialDeadline.Duration)
}

func (a *agent) leaseRenewal(ctx context.Context) (time.Time, error) {
	client, err := a.api.client()
	if err != nil {
		return time.Time{}, err
	}
	lease, err := client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(ctx, a.settings.Name, metav1.GetOptions{})
	if err != nil || lease.Spec.RenewTime == nil {
		return time.Time{}, err
	}
	return lease.Spec.RenewTime.Time, nil
}

// keep makes a revision the one that the system kubelet runs.
func (a *agent) keep(proven revision.Revision) error {
	a.checkpointing.Lock()
	defer a.checkpointing.Unlock()
	if err := store.New(node.State()).Mirror(proven.SHA256); err != nil {
		return err
	}
	checkpoint, _ := revision.CheckpointFile().Read() // without one, this is the first
	return revision.CheckpointFile().Write(checkpoint.With(proven))
}
