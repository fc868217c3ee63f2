package peer

import (
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/released"
)

func TestReleasedKeysOfARotation(t *testing.T) {
	released.State(t, released.ControlPlane, NextKeysFile(nodestate.PKIDir))
}
