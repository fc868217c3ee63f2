package agent

import (
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/api/released"
)

func TestReleasedRolloutState(t *testing.T) {
	released.State(t, released.ControlPlane, attemptFile())
	if record := released.State(t, released.ControlPlane, rolloutFile()); record.Progress.Change == "" {
		t.Errorf("got %+v", record)
	}
}
