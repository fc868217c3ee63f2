package seatdir

import (
	"path"
	"strings"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/released"
)

func TestReleasedSeat(t *testing.T) {
	table := Open(nodestate.Node{}, nodestate.Settings{}, nil)
	released.State(t, released.ControlPlane, table.durable)
	released.State(t, released.ControlPlane, table.stateFile())
	released.State(t, released.ControlPlane, table.permitFile())
}

func TestReleasedOffers(t *testing.T) {
	dir, offers := path.Join(released.ControlPlane, Open(nodestate.Node{}, nodestate.Settings{}, nil).dir), 0
	for _, name := range released.Names(t, dir) {
		if strings.HasPrefix(name, candidateFilePrefix) {
			offers += len(released.Decode[[]Candidate](t, released.File(t, path.Join(dir, name))))
		}
	}
	if offers == 0 {
		t.Error("no offer was found")
	}
}
