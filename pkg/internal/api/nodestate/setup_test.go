package nodestate

import (
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestRoles(t *testing.T) {
	for name, c := range map[string]struct {
		setup    SetupState
		role     Role
		finished bool
	}{
		"a blank host":                {SetupState{}, Blank, false},
		"the first node, starting":    {SetupState{Phase: Started}, ControlPlane, false},
		"the first node, pivoted":     {SetupState{Phase: Pivoted}, ControlPlane, false},
		"the first node":              {SetupState{Phase: Finished}, ControlPlane, true},
		"an unfinished join":          {SetupState{Phase: Started, Joined: true}, Worker, false},
		"a worker":                    {SetupState{Phase: Finished, Joined: true}, Worker, false},
		"a joined control-plane node": {SetupState{Phase: Finished, Joined: true, ControlPlane: true}, ControlPlane, true},
	} {
		if role, finished := c.setup.Role(), c.setup.IsFinishedControlPlane(); role != c.role || finished != c.finished {
			t.Errorf("%s: got role %d, finished control plane %t", name, role, finished)
		}
	}
}

func TestADamagedSetupIsNotTakenForABlankHost(t *testing.T) {
	node := Node{Root: t.TempDir()}
	if setup, err := node.Setup(); err != nil || setup.Role() != Blank {
		t.Errorf("a blank host: got %+v, %v", setup, err)
	}
	testutil.NoError(t, fsutil.WriteFile(node.Path(StateDir, node.SetupFile().Name), []byte("damaged"), 0o600))
	_, err := node.Setup()
	testutil.ErrorContains(t, err, "cannot tell how far")
}

func TestTheZeroNodeIsThisHost(t *testing.T) {
	if got := (Node{}).Path(PKIDir, "ca.crt"); got != CAFile {
		t.Errorf("got %s", got)
	}
}
