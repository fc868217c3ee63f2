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

// tryHolder proves a self-hosted kubelet. The checkpointed revision needs only a healthy start.
func (a *agent) tryHolder(ctx context.Context, view seatdir.View, checkpoint nodestate.ProvenKubelets) (onTrial bool, err error) {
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
	case !offered || verdict == seat.TrialGoesOn || verdict == seat.TrialYields && holder.Trial == "":
		return true, nil
	// Once is an outage. Twice, with the API back under the old kubelet in between, is this one's doing.
	case verdict == seat.TrialYields && !a.orders.attempt.Yielded:
		return true, a.yield(why)
	case verdict != seat.TrialPassed:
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
	renewed, interval, leaseErr := a.leaseRenewal(ctx)
	host, hostErr := a.host(ctx)
	// A static pod that does not fit would take a workload's place.
	canaryRan, canaryErr := hostErr == nil && host.Full(), hostErr
	if !canaryRan && hostErr == nil {
		canaryRan, canaryErr = a.flyCanary(ctx, holder.Tenure)
	}
	now := seatdir.Now()
	if errors.Join(leaseErr, canaryErr) != nil || a.apiInReachSince < holder.Since || systemd.ShuttingDown(ctx) {
		a.apiInReachSince = now
	}
	probe := nodestate.NewKubeletProbe()
	defer probe.Close()
	evidence := seat.Trial{
		Up: now.Since(holder.Since), APIInReach: now.Since(a.apiInReachSince), LeaseAge: time.Since(renewed),
		Answers: probe.Check(ctx) == nil, NoCanary: !canaryRan,
	}
	if before := a.orders.attempt.Before; before != nil && hostErr == nil && holder.Trial != "" {
		evidence.Harm, evidence.Unready = host.HarmSince(*before), host.LessReadyThan(*before)
	}
	// The Lease and the answer count only if no other kubelet has had the seat meanwhile.
	if current := a.table.Look().Holder; current == nil || current.Tenure != holder.Tenure {
		return seat.TrialGoesOn, ""
	}
	period := a.settings.Seat.TrialPeriod.Duration
	return evidence.Verdict(period, max(a.settings.Seat.TrialDeadline.Duration, period+interval))
}

// leaseRenewal tells when the Lease was last renewed, and how often a kubelet does that.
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

// keep makes a revision the one that the system kubelet runs.
func (a *agent) keep(proven nodestate.Revision) error {
	a.checkpointing.Lock()
	defer a.checkpointing.Unlock()
	if err := store.New(a.node.StateDirs()).Mirror(proven.SHA256); err != nil {
		return err
	}
	return a.node.ProvenKubeletsFile().Write(a.node.ProvenKubelets().With(proven))
}
