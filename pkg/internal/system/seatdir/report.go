package seatdir

import (
	"slices"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/core/seat"
)

// Report summarises the seat and the node's proven kubelets for the node's status report.
func Report(view View, proven nodestate.ProvenKubelets) report.Kubelet {
	change := view.LastChange()
	k := report.Kubelet{
		Seat: report.ByNobody, Reason: string(change.Reason), Message: change.Message,
		Fallbacks: view.Fallbacks, Quarantines: view.Quarantines,
		FallbackReady: slices.ContainsFunc(view.Candidates, func(candidate Candidate) bool { return !candidate.SelfHosted() }),
	}
	if len(proven.Revisions) > 0 {
		k.FallbackVersion = proven.Revisions[0].Version
	}
	if len(proven.Revisions) > 1 {
		k.PreviousVersion = proven.Revisions[1].Version
	}
	if holder := view.Holder; holder != nil {
		k.Seat = report.BySystem
		k.Pod, k.Version, k.Revision = holder.Pod, holder.Version, holder.Revision
		k.Serving = holder.Phase == seat.Serving && view.Kubelet.Alive()
		if holder.SelfHosted() {
			k.Seat = report.ByPod
			k.Proven = view.Records[holder.ID].Proven && proven.IsLast(holder.Revision)
		}
	}
	return k
}
