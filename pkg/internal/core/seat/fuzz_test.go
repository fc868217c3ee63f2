package seat

import (
	"encoding/json"
	"testing"
	"time"
)

// FuzzState decides from any state that a file may hold: a runner that panics leaves the node with no kubelet.
func FuzzState(f *testing.F) {
	f.Add([]byte(`{"holder":{"id":"pod/a/r","runner":"gone","pod":"a","tenure":1,"phase":"Serving"}}`), uint8(Proven), false)
	f.Add([]byte(`{"records":{"system/r":{"arrival":1,"failures":[1,2,3]}},"changes":[{"at":5}]}`), uint8(Exited), true)
	policy := Policy{StartDeadline: time.Minute, HangTimeout: time.Second, MaxFailures: 3, FailureWindow: time.Hour}
	f.Fuzz(func(t *testing.T, data []byte, event uint8, standsBy bool) {
		var state State
		if json.Unmarshal(data, &state) != nil {
			return
		}
		observed := Observation{Event: Event{Type: EventType(event), Term: 1}}
		if standsBy {
			observed.Candidates = []Candidate{{ID: "system/r", Runner: "system"}}
		}
		next, _ := Decide(policy, state, observed, Instant(time.Hour))
		if holder := next.Holder; holder != nil && (!standsBy || holder.Runner != "system") {
			t.Fatalf("the seat stays with a runner that is gone: %+v", holder)
		}
	})
}
