package nodestate

import (
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/api/released"
)

func TestReleasedCheckpoint(t *testing.T) {
	for node, version := range map[string]string{released.ControlPlane: "1.34.0", released.Adopted: "1.34.3"} {
		if kept := released.State(t, node, (Node{}).ProvenKubeletsFile()).Revisions; len(kept) == 0 || kept[0].Version != version {
			t.Errorf("%s: got %+v, want %s first", node, kept, version)
		}
	}
}
