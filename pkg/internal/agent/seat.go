package agent

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/names"
	"github.com/bootlet/bootlet/pkg/internal/report"
	"github.com/bootlet/bootlet/pkg/internal/revision"
	"github.com/bootlet/bootlet/pkg/internal/seat"
	"github.com/bootlet/bootlet/pkg/internal/seattable"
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
		offersProven := slices.ContainsFunc(view.Offers, func(offer seattable.Offer) bool {
			return offer.ID == id && checkpoint.Has(offer.Revision)
		})
		a.api.SetGate(string(pod.UID), offersProven && record.Proven, record.Failure)
		if record.Quarantined {
			kubelet.Quarantined = append(kubelet.Quarantined, pod.Name)
		}
	}
	slices.Sort(kubelet.Quarantined)
	if !reflect.DeepEqual(kubelet, a.report().Kubelet) {
		a.update(func(n *report.Node) { n.Kubelet = kubelet })
	}
}
