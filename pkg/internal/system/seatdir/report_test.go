package seatdir

import (
	"os"
	"reflect"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/core/seat"
	"github.com/bootlet/bootlet/pkg/internal/util/linux"
)

func TestSeat(t *testing.T) {
	checkpoint := nodestate.ProvenKubelets{Revisions: []nodestate.Revision{{Version: "1.33.4"}, {Version: "1.32.0"}}}
	proven := checkpoint.Revisions[0].ID()
	pod := seat.Candidate{ID: "pod/1", Pod: "kubelet-x", Version: "1.33.4", Revision: proven}
	system := seat.Candidate{ID: "system/a", Version: "1.33.4", Revision: "a"}
	for name, change := range map[string]func(*View, *report.Kubelet){
		"a proven pod":            func(*View, *report.Kubelet) {},
		"a pod on trial":          func(v *View, k *report.Kubelet) { v.Records, k.Proven = nil, false },
		"a kubelet that starts":   func(v *View, k *report.Kubelet) { v.Holder.Phase, k.Serving = seat.Starting, false },
		"a kubelet that has died": func(v *View, k *report.Kubelet) { v.Kubelet.Start, k.Serving = "another process", false },
		"no system runner":        func(v *View, k *report.Kubelet) { v.Candidates, k.FallbackReady = v.Candidates[:1], false },
		"a proven pod that is back, and not yet the fallback again": func(v *View, k *report.Kubelet) {
			v.Holder.Revision, k.Revision, k.Proven = "older", "older", false
		},
		"an empty seat": func(v *View, k *report.Kubelet) {
			v.Holder, *k = nil, report.Kubelet{Seat: report.ByNobody, FallbackVersion: "1.33.4", PreviousVersion: "1.32.0", FallbackReady: true}
		},
		"a fallback": func(v *View, k *report.Kubelet) {
			v.Holder.Candidate, v.Fallbacks, v.Quarantines = system, 3, 1
			v.Changes = []seat.Change{{Reason: seat.ReasonSeated}, {Reason: seat.ReasonHung, Message: "it hung"}}
			k.Seat, k.Pod, k.Version, k.Revision, k.Proven = report.BySystem, "", "1.33.4", "a", false
			k.Fallbacks, k.Quarantines, k.Reason, k.Message = 3, 1, "KubeletHung", "it hung"
		},
	} {
		view := View{Candidates: []Candidate{{Candidate: pod}, {Candidate: system}}}
		view.Holder = &seat.Holder{Candidate: pod, Phase: seat.Serving}
		view.Records, view.Kubelet = map[string]seat.CandidateRecord{pod.ID: {Proven: true}}, linux.FindProcess(os.Getpid())
		want := report.Kubelet{
			Seat: report.ByPod, Pod: "kubelet-x", Version: "1.33.4", Revision: proven, Serving: true, Proven: true,
			FallbackVersion: "1.33.4", PreviousVersion: "1.32.0", FallbackReady: true,
		}
		change(&view, &want)
		if got := Report(view, checkpoint); !reflect.DeepEqual(got, want) {
			t.Errorf("%s:\n got %+v\nwant %+v", name, got, want)
		}
	}
}

func TestABlankNodeHasNobodyInTheSeat(t *testing.T) {
	if got := Report(View{}, nodestate.ProvenKubelets{}); !reflect.DeepEqual(got, report.Kubelet{Seat: report.ByNobody}) {
		t.Errorf("got %+v", got)
	}
}
