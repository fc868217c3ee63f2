package report

import (
	"os"
	"reflect"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/seat"
	"github.com/bootlet/bootlet/pkg/internal/system/seatdir"
)

func TestSeat(t *testing.T) {
	checkpoint := nodestate.ProvenKubelets{Revisions: []nodestate.Revision{{Version: "1.33.4"}, {Version: "1.32.0"}}}
	proven := checkpoint.Revisions[0].ID()
	pod := seat.Candidate{ID: "pod/1", Pod: "kubelet-x", Version: "1.33.4", Revision: proven}
	system := seat.Candidate{ID: "system/a", Version: "1.33.4", Revision: "a"}
	for name, change := range map[string]func(*seatdir.View, *Kubelet){
		"a proven pod":            func(*seatdir.View, *Kubelet) {},
		"a pod on trial":          func(v *seatdir.View, k *Kubelet) { v.Records, k.Proven = nil, false },
		"a kubelet that starts":   func(v *seatdir.View, k *Kubelet) { v.Holder.Phase, k.Serving = seat.Starting, false },
		"a kubelet that has died": func(v *seatdir.View, k *Kubelet) { v.Kubelet.Start, k.Serving = "another process", false },
		"no system runner":        func(v *seatdir.View, k *Kubelet) { v.Offers, k.FallbackReady = v.Offers[:1], false },
		"a proven pod that is back, and not yet the fallback again": func(v *seatdir.View, k *Kubelet) {
			v.Holder.Revision, k.Revision, k.Proven = "older", "older", false
		},
		"an empty seat": func(v *seatdir.View, k *Kubelet) {
			v.Holder, *k = nil, Kubelet{Seat: ByNobody, FallbackVersion: "1.33.4", PreviousVersion: "1.32.0", FallbackReady: true}
		},
		"a fallback": func(v *seatdir.View, k *Kubelet) {
			v.Holder.Candidate, v.Fallbacks, v.Quarantines = system, 3, 1
			v.Changes = []seat.Change{{Reason: seat.ReasonSeated}, {Reason: seat.ReasonHung, Message: "it hung"}}
			k.Seat, k.Pod, k.Version, k.Revision, k.Proven = BySystem, "", "1.33.4", "a", false
			k.Fallbacks, k.Quarantines, k.Reason, k.Message = 3, 1, "KubeletHung", "it hung"
		},
	} {
		view := seatdir.View{Offers: []seatdir.Offer{{Candidate: pod}, {Candidate: system}}}
		view.Holder = &seat.Holder{Candidate: pod, Phase: seat.Serving}
		view.Records, view.Kubelet = map[string]seat.Record{pod.ID: {Proven: true}}, seatdir.FindProcess(os.Getpid())
		want := Kubelet{
			Seat: ByPod, Pod: "kubelet-x", Version: "1.33.4", Revision: proven, Serving: true, Proven: true,
			FallbackVersion: "1.33.4", PreviousVersion: "1.32.0", FallbackReady: true,
		}
		change(&view, &want)
		if got := Seat(view, checkpoint); !reflect.DeepEqual(got, want) {
			t.Errorf("%s:\n got %+v\nwant %+v", name, got, want)
		}
	}
}

func TestABlankNodeHasNobodyInTheSeat(t *testing.T) {
	if got := Seat(seatdir.View{}, nodestate.ProvenKubelets{}); !reflect.DeepEqual(got, Kubelet{Seat: ByNobody}) {
		t.Errorf("got %+v", got)
	}
}
