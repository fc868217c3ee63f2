package agent

import (
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/released"
)

func TestReleasedRolloutState(t *testing.T) {
	released.State(t, released.ControlPlane, attemptFile(nodestate.Node{}))
	if record := released.State(t, released.ControlPlane, rolloutFile(nodestate.Node{})); record.Progress.Change == "" {
		t.Errorf("got %+v", record)
	}
}
