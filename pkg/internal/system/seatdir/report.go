package seatdir

import (
	"slices"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/core/seat"
)

// Report describes the table.
func Report(view View, checkpoint nodestate.ProvenKubelets) report.Kubelet {
	change := view.LastChange()
	k := report.Kubelet{
		Seat: report.ByNobody, Reason: string(change.Reason), Message: change.Message,
		Fallbacks: view.Fallbacks, Quarantines: view.Quarantines,
		FallbackReady: slices.ContainsFunc(view.Offers, func(offer Offer) bool { return !offer.SelfHosted() }),
	}
	if len(checkpoint.Revisions) > 0 {
		k.FallbackVersion = checkpoint.Revisions[0].Version
	}
	if len(checkpoint.Revisions) > 1 {
		k.PreviousVersion = checkpoint.Revisions[1].Version
	}
	if holder := view.Holder; holder != nil {
		k.Seat, k.Pod, k.Version, k.Revision = report.BySystem, holder.Pod, holder.Version, holder.Revision
		k.Serving = holder.Phase == seat.Serving && view.Kubelet.Alive()
		if holder.SelfHosted() {
			k.Seat, k.Proven = report.ByPod, view.Records[holder.ID].Proven && checkpoint.Is(holder.Revision)
		}
	}
	return k
}
