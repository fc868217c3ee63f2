package nodestep

import (
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/released"
)

func TestReleasedRecord(t *testing.T) {
	if record := released.State(t, released.ControlPlane, (nodestate.Node{}).StepFile()); record.Result.ID == "" {
		t.Errorf("got %+v", record)
	}
}
