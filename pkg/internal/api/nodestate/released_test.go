package nodestate

import (
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/api/released"
)

func TestReleasedSettings(t *testing.T) {
	for node, adopted := range map[string]bool{released.ControlPlane: false, released.Worker: false, released.Adopted: true} {
		if settings := released.State(t, node, (Node{}).SettingsFile()); settings.Name == "" || (settings.Adoption != nil) != adopted {
			t.Errorf("%s: got %+v", node, settings)
		}
	}
}
