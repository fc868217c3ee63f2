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

// syncSeat acts on the seat's state: it reports it, advances the holder's trial, and updates the permit. It
// returns the time until its next run.
func (a *agent) syncSeat(ctx context.Context) time.Duration {
	view := a.seatView()
	checkpoint := a.node.ProvenKubelets()
	a.api.queueSeatEvents(view)
	a.reportSeat(view, checkpoint)

	onTrial, err := a.advanceTrial(ctx, view, checkpoint)
	if !onTrial {
		err = errors.Join(err, a.removeCanary(ctx))
	}
	next, compareErr := a.compareAfterTrial(ctx, view, checkpoint)
	if err = errors.Join(err, compareErr, a.syncPermit(ctx, view, checkpoint), a.seatDir.Persist(view)); err != nil {
		a.log.Warn("could not sync the seat's state", "error", err)
		return 5 * trialPoll
	}
	if onTrial || a.awaitsBaseline {
		return trialPoll
	}
	return min(next, recheckEvery)
}

// reportSeat puts the seat's state into the node's report, and sets the readiness gates of the kubelet pods.
func (a *agent) reportSeat(view seatdir.View, checkpoint nodestate.ProvenKubelets) {
	kubelet := seatdir.Report(view, checkpoint)
	pods, _ := a.api.Pods()
	for _, pod := range pods {
		if !names.IsKubelet(pod.Labels[names.AppLabel]) {
			continue
		}
		proven, quarantined, failure := kubeletPodState(view, checkpoint, string(pod.UID))
		a.api.SetGate(string(pod.UID), proven, failure)
		if quarantined {
			kubelet.Quarantined = append(kubelet.Quarantined, pod.Name)
		}
	}
	slices.Sort(kubelet.Quarantined)
	if !reflect.DeepEqual(kubelet, a.currentReport().Kubelet) {
		a.updateReport(func(n *report.Node) { n.Kubelet = kubelet })
	}
}

// kubeletPodState returns whether a kubelet pod is proven or quarantined, and its last failure. A pod whose new
// config has failed still has the last good config as a candidate, and so may be proven.
func kubeletPodState(view seatdir.View, checkpoint nodestate.ProvenKubelets, uid string) (proven, quarantined bool, failure string) {
	if slices.ContainsFunc(view.Candidates, func(candidate seatdir.Candidate) bool {
		return candidate.BelongsToPod(uid) && checkpoint.Has(candidate.Revision) && view.Records[candidate.ID].Proven
	}) {
		return true, false, ""
	}
	var newest seat.CandidateRecord
	for id, record := range view.Records {
		if (seat.Candidate{ID: id}).BelongsToPod(uid) && record.Arrival > newest.Arrival {
			newest = record
		}
	}
	usable := slices.ContainsFunc(view.Candidates, func(candidate seatdir.Candidate) bool {
		return candidate.BelongsToPod(uid) && !view.Records[candidate.ID].Quarantined
	})
	return false, newest.Quarantined && !usable, newest.Failure
}
