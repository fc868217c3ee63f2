package selfupgrade

import (
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/released"
)

func TestReleasedTrial(t *testing.T) {
	released.State(t, released.ControlPlane, recordFile(nodestate.Node{}))
	released.State(t, released.ControlPlane, seatBeforeFile(nodestate.Node{}))
}
