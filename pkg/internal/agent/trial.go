package agent

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/names"
	"github.com/bootlet/bootlet/pkg/internal/node"
	"github.com/bootlet/bootlet/pkg/internal/report"
	"github.com/bootlet/bootlet/pkg/internal/revision"
	"github.com/bootlet/bootlet/pkg/internal/seat"
	"github.com/bootlet/bootlet/pkg/internal/seattable"
	"github.com/bootlet/bootlet/pkg/internal/store"
	"github.com/bootlet/bootlet/pkg/internal/systemd"
)

// trialPoll paces a kubelet's trial, and the retry of a write that failed.
const trialPoll = time.Second

// followSeat does what follows from the seat's state: the holder's trial, the kubelet pods' gates, and the reports.
func (a *agent) followSeat(ctx context.Context) time.Duration {
	view := a.seat()
	checkpoint, _ := revision.CheckpointFile().Read() // without one, every revision is new
	a.api.announce(view)
	a.reportSeat(view, checkpoint)

	onTrial, err := a.tryHolder(ctx, view, checkpoint)
	if err = errors.Join(err, a.table.Persist(view)); err != nil {
		a.log.Warn("could not keep the seat's state", "error", err)
		return 5 * trialPoll
	}
	if onTrial {
		return trialPoll
	}
	return recheckEvery
}

func (a *agent) reportSeat(view seattable.View, checkpoint revision.Checkpoint) {
	kubelet := report.Seat(view, checkpoint)
	pods, _ := a.api.Pods()
	for _, pod := range pods {
		id := seat.PodID(string(pod.UID))
		record, known := view.Records[id]
		if !known && pod.Labels[names.AppLabel] != names.Kubelet {
			continue
		}
		lives := slices.ContainsFunc(view.Offers, func(offer seattable.Offer) bool { return offer.ID == id })
		a.api.SetGate(string(pod.UID), lives && record.Proven, record.Failure)
		if record.Quarantined {
			kubelet.Quarantined = append(kubelet.Quarantined, pod.Name)
		}
	}
	slices.Sort(kubelet.Quarantined)
	if !reflect.DeepEqual(kubelet, a.report().Kubelet) {
		a.update(func(n *report.Node) { n.Kubelet = kubelet })
	}
}

// tryHolder proves a self-hosted kubelet. The checkpointed revision needs only a healthy start.
func (a *agent) tryHolder(ctx context.Context, view seattable.View, checkpoint revision.Checkpoint) (onTrial bool, err error) {
	holder := view.Holder
	if holder == nil || !holder.SelfHosted() || holder.Phase != seat.Serving || view.Records[holder.ID].Proven {
		return false, nil
	}
	if !checkpoint.Is(holder.Revision) {
		i := slices.IndexFunc(view.Offers, func(offer seattable.Offer) bool { return offer.Candidate == holder.Candidate })
		if i < 0 || !a.passedTrial(ctx, holder) {
			return true, nil
		}
		runs := view.Offers[i].Runs
		if err := a.keep(checkpoint, runs); err != nil {
			return true, fmt.Errorf("checkpoint kubelet %s: %w", runs.Version, err)
		}
		a.log.Info("checkpointed the kubelet", "version", runs.Version, "revision", holder.Revision)
	}
	_, err = a.table.Step(ctx, seat.News{Event: seat.Proven, Tenure: holder.Tenure})
	return false, err
}

// keep makes a revision the one that the system kubelet runs.
func (a *agent) keep(checkpoint revision.Checkpoint, proven revision.Revision) error {
	a.checkpointing.Lock()
	defer a.checkpointing.Unlock()
	if err := store.New(node.State()).Mirror(proven.SHA256); err != nil {
		return err
	}
	return revision.CheckpointFile().Write(checkpoint.With(proven))
}

// passedTrial reports whether the kubelet has stayed up for the trial period, has renewed
// the node's Lease in the second half of it or later, and still answers.
func (a *agent) passedTrial(ctx context.Context, holder *seat.Holder) bool {
	up, period := seattable.Now().Since(holder.Since), a.settings.Seat.TrialPeriod.Duration
	client, err := a.api.client()
	if up < period || err != nil || systemd.ShuttingDown(ctx) {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	lease, err := client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(ctx, a.settings.Name, metav1.GetOptions{})
	if err != nil || lease.Spec.RenewTime == nil || time.Since(lease.Spec.RenewTime.Time) > up-period/2 {
		return false
	}
	probe := node.NewKubeletProbe()
	defer probe.Close()
	if probe.Check(ctx) != nil {
		return false
	}
	// The Lease and the answer count only if no other kubelet has had the seat meanwhile.
	now := a.table.Look().Holder
	return now != nil && now.Tenure == holder.Tenure
}
