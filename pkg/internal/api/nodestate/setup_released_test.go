package nodestate

import (
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/api/released"
)

func TestReleasedSetupState(t *testing.T) {
	for node, joined := range map[string]bool{released.ControlPlane: false, released.Worker: true} {
		if record := released.State(t, node, (Node{}).SetupFile()); record.Joined != joined || record.ControlPlane {
			t.Errorf("%s: got %+v", node, record)
		}
	}
}
