package seat

import (
	"reflect"
	"testing"
)

func TestResetFailuresKeepsOnlyEarlierFailures(t *testing.T) {
	earlier := CandidateRecord{Arrival: 1, Failure: "exited", Failures: []Instant{1, 2}, FailedRunner: "a"}
	barred := CandidateRecord{Arrival: 2, Quarantined: true, Failure: "hung"}
	before := State{Records: map[string]CandidateRecord{"third strike": earlier, "barred": barred, "retried": {Arrival: 3, Quarantined: true}}}
	now := State{Records: map[string]CandidateRecord{
		"third strike": {Arrival: 1, Quarantined: true, Failure: "lost its runner", Failures: []Instant{1, 2, 9}, FailedRunner: "b"},
		"barred":       barred,
		"retried":      {Arrival: 4, Proven: true},
		"new":          {Arrival: 5, Failure: "exited", Failures: []Instant{8}},
	}}
	want := map[string]CandidateRecord{"third strike": earlier, "barred": barred, "retried": {Arrival: 4, Proven: true}, "new": {Arrival: 5}}
	if got := now.ResetFailures(before).Records; !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
	if !now.Records["third strike"].Quarantined {
		t.Error("the state itself was changed")
	}
}
