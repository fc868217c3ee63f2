package succession

import (
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/released"
)

func TestReleasedTrial(t *testing.T) {
	released.State(t, released.ControlPlane, recordFile())
	released.State(t, released.ControlPlane, seatBeforeFile())
}
