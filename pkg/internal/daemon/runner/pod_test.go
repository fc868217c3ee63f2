package runner

import (
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/core/seat"
)

func TestWhenAPodsContainerEnds(t *testing.T) {
	pod, system := seat.Candidate{ID: "pod/1", Runner: "this", Pod: "kubelet-x"}, seat.Candidate{ID: "system/a", Runner: "system"}
	replaced := &seat.Holder{Candidate: system, Phase: seat.Serving}
	failed := seat.CandidateRecord{FailedRunner: "this"}
	for name, c := range map[string]struct {
		record seat.CandidateRecord
		holder *seat.Holder
		ends   bool
	}{
		"it stands by":                     {holder: replaced},
		"it failed and another serves":     {record: failed, holder: replaced, ends: true},
		"it failed and the seat is empty":  {record: failed},
		"it failed and another is not up":  {record: failed, holder: &seat.Holder{Candidate: system, Phase: seat.Starting}},
		"it failed and has the seat again": {record: failed, holder: &seat.Holder{Candidate: pod, Phase: seat.Serving}},
		"it failed and was proven since":   {record: seat.CandidateRecord{FailedRunner: "this", Proven: true}, holder: replaced},
		"an earlier container failed":      {record: seat.CandidateRecord{FailedRunner: "earlier"}, holder: replaced},
		"it is quarantined":                {record: seat.CandidateRecord{Quarantined: true}, holder: replaced, ends: true},
	} {
		c.record.Failure = "the reason"
		err := candidateFailure(seat.State{Holder: c.holder, Records: map[string]seat.CandidateRecord{pod.ID: c.record}}, pod)
		if (err != nil) != c.ends || err != nil && err.Error() != "the reason" {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
