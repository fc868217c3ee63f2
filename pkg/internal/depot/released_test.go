package depot

import (
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/node"
	"github.com/bootlet/bootlet/pkg/internal/released"
)

func TestReleasedKeysOfARotation(t *testing.T) {
	released.State(t, released.ControlPlane, NextKeysFile(node.PKIDir))
}
