package agent

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/core/seat"
	"github.com/bootlet/bootlet/pkg/internal/system/seatdir"
)

// trialPoll paces a kubelet's trial, and the retry of a write that failed.
const trialPoll = time.Second

// followSeat does what follows from the seat's state: the holder's trial, the kubelet pods' gates, and the reports.
func (a *agent) followSeat(ctx context.Context) time.Duration {
	view := a.seat()
	checkpoint := a.node.ProvenKubelets()
	a.api.announce(view)
	a.reportSeat(view, checkpoint)

	onTrial, err := a.tryHolder(ctx, view, checkpoint)
	if !onTrial {
		err = errors.Join(err, a.removeCanary(ctx))
	}
	if err = errors.Join(err, a.followOrder(ctx, view, checkpoint), a.table.Persist(view)); err != nil {
		a.log.Warn("could not keep the seat's state", "error", err)
		return 5 * trialPoll
	}
	if onTrial {
		return trialPoll
	}
	return recheckEvery
}

func (a *agent) reportSeat(view seatdir.View, checkpoint nodestate.ProvenKubelets) {
	kubelet := seatdir.Report(view, checkpoint)
	pods, _ := a.api.Pods()
	for _, pod := range pods {
		if !names.IsKubelet(pod.Labels[names.AppLabel]) {
			continue
		}
		proven, quarantined, failure := standing(view, checkpoint, string(pod.UID))
		a.api.SetGate(string(pod.UID), proven, failure)
		if quarantined {
			kubelet.Quarantined = append(kubelet.Quarantined, pod.Name)
		}
	}
	slices.Sort(kubelet.Quarantined)
	if !reflect.DeepEqual(kubelet, a.report().Kubelet) {
		a.update(func(n *report.Node) { n.Kubelet = kubelet })
	}
}

// standing sums up a pod's candidates. One whose new config has failed still offers the last good one.
func standing(view seatdir.View, checkpoint nodestate.ProvenKubelets, uid string) (proven, quarantined bool, failure string) {
	if slices.ContainsFunc(view.Offers, func(offer seatdir.Offer) bool {
		return offer.Of(uid) && checkpoint.Has(offer.Revision) && view.Records[offer.ID].Proven
	}) {
		return true, false, ""
	}
	var newest seat.Record
	for id, record := range view.Records {
		if (seat.Candidate{ID: id}).Of(uid) && record.Arrival > newest.Arrival {
			newest = record
		}
	}
	usable := slices.ContainsFunc(view.Offers, func(offer seatdir.Offer) bool {
		return offer.Of(uid) && !view.Records[offer.ID].Quarantined
	})
	return false, newest.Quarantined && !usable, newest.Failure
}
