package seatdir

import (
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
)

// Permit is the agent's permission for one pod's runner to make a new revision a candidate for the seat.
type Permit struct {
	PodUID string `json:"podUID"`
	// Change is the controller's ID of the change, and Trial the ID of this attempt at it.
	Change string             `json:"change"`
	Trial  string             `json:"trial"`
	Runs   nodestate.Revision `json:"runs"`
	// Failure is set where the revision has failed, and may not be tried again.
	Failure string `json:"failure,omitempty"`
}

func (d *Dir) permitFile() statefile.File[Permit] {
	return statefile.File[Permit]{Dir: statefile.Dir{d.dir}, Name: "permit.json", Version: 1}
}

// Permit returns the stored permit, which is empty if there is none.
func (d *Dir) Permit() Permit {
	permit, _ := d.permitFile().Read()
	return permit
}

// SetPermit replaces the permit, and wakes the runners if that changes it.
func (d *Dir) SetPermit(permit Permit) error { return d.permitFile().Write(permit) }
