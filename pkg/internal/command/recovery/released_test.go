package recovery

import (
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/released"
)

func TestReleasedJournal(t *testing.T) {
	released.State(t, released.ControlPlane, journalFile(nodestate.Node{}))
}
