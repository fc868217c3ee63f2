package report

import (
	"slices"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/seat"
	"github.com/bootlet/bootlet/pkg/internal/system/seatdir"
)

// Kubelet is the state of a node's seat.
type Kubelet struct {
	// Seat is ByPod, BySystem or ByNobody.
	Seat     string `json:"seat"`
	Pod      string `json:"pod,omitempty"`
	Version  string `json:"version,omitempty"`
	Revision string `json:"revision,omitempty"`
	// Serving holds once the kubelet has answered /healthz; Proven, once a pod's is checkpointed.
	Serving bool `json:"serving"`
	Proven  bool `json:"proven"`
	// Reason and Message describe the last change of seat.
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`

	// FallbackVersion is what the system kubelet runs; FallbackReady says that its runner is there.
	FallbackVersion string `json:"fallbackVersion,omitempty"`
	FallbackReady   bool   `json:"fallbackReady"`
	// PreviousVersion is what the system kubelet runs if FallbackVersion keeps failing.
	PreviousVersion string `json:"previousVersion,omitempty"`
	// The counts run from boot.
	Fallbacks   int `json:"fallbacks"`
	Quarantines int `json:"quarantines"`
	// Quarantined lists the pods that may not have the seat. Only the agent knows which still exist.
	Quarantined []string `json:"quarantined,omitempty"`
}

// Seat describes the table.
func Seat(view seatdir.View, checkpoint nodestate.ProvenKubelets) Kubelet {
	change := view.LastChange()
	k := Kubelet{
		Seat: ByNobody, Reason: string(change.Reason), Message: change.Message,
		Fallbacks: view.Fallbacks, Quarantines: view.Quarantines,
		FallbackReady: slices.ContainsFunc(view.Offers, func(offer seatdir.Offer) bool { return !offer.SelfHosted() }),
	}
	if len(checkpoint.Revisions) > 0 {
		k.FallbackVersion = checkpoint.Revisions[0].Version
	}
	if len(checkpoint.Revisions) > 1 {
		k.PreviousVersion = checkpoint.Revisions[1].Version
	}
	if holder := view.Holder; holder != nil {
		k.Seat, k.Pod, k.Version, k.Revision = BySystem, holder.Pod, holder.Version, holder.Revision
		k.Serving = holder.Phase == seat.Serving && view.Kubelet.Alive()
		if holder.SelfHosted() {
			k.Seat, k.Proven = ByPod, view.Records[holder.ID].Proven && checkpoint.Is(holder.Revision)
		}
	}
	return k
}
