package checkpointer

import (
	"path"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/released"
	"github.com/bootlet/bootlet/pkg/internal/feature/podcopy"
	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
)

func TestReleasedCheckpoints(t *testing.T) {
	dir := statefile.Dir{released.Dir(t, path.Join(released.ControlPlane, nodestate.Node{}.CheckpointDirs()[0]))}
	for _, name := range append(names.ControlPlane(), "keeper") {
		kept := released.State(t, released.ControlPlane, podcopy.StoredFile(nodestate.Node{}.CheckpointDirs(), name))
		if revision, _, found := podcopy.ReadCurrent(dir, name); !found || !kept.History.Has(revision) {
			t.Errorf("%s: the last good revision is %q, of %+v", name, revision, kept.History)
		}
	}
}
