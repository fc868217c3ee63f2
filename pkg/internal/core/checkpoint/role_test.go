package checkpoint

import (
	"testing"
	"time"
)

func TestOnlyALostRoleRemovesAControlPlaneCheckpoint(t *testing.T) {
	ledger := Ledger{Current: Entry{Revision: "a", Pod: "gone"}}
	for _, lost := range []bool{false, true} {
		seen := Observation{Traits: Traits{ControlPlane: true}, Ledger: ledger, RuntimeKnown: true, Absent: true, RoleLost: lost, Active: "a"}
		now := time.Unix(1e9, 0)
		state, first := Decide(State{}, seen, now)
		_, later := Decide(state, seen, now.Add(forgetAfter))
		if first.Ledger != ledger || (first.Active == "") != lost || (later.Ledger == Ledger{}) != lost {
			t.Errorf("role lost %v: at first %+v, later %+v", lost, first, later)
		}
	}
}
