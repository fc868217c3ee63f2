package selfupgrade

import (
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/api/released"
)

func TestReleasedTrial(t *testing.T) {
	released.State(t, released.ControlPlane, recordFile())
	released.State(t, released.ControlPlane, seatBeforeFile())
}
