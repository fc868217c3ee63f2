package checkpoint

import (
	"testing"
	"time"
)

func TestOnlyALostRoleRemovesAControlPlaneCheckpoint(t *testing.T) {
	history := History{Current: Entry{Revision: "a", Pod: "gone"}}
	for _, lost := range []bool{false, true} {
		observed := Observation{
			Traits: Traits{ControlPlane: true}, History: history, RuntimeKnown: true, Absent: true, RoleLost: lost, Active: "a",
		}
		now := time.Unix(1e9, 0)
		state, first := Decide(State{}, observed, now)
		_, later := Decide(state, observed, now.Add(absentTimeout))
		if first.History != history || (first.Active == "") != lost || (later.History == History{}) != lost {
			t.Errorf("role lost %v: at first %+v, later %+v", lost, first, later)
		}
	}
}
