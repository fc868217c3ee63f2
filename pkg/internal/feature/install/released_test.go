package install

import (
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/api/released"
)

func TestReleasedRecord(t *testing.T) {
	for node, joined := range map[string]bool{released.ControlPlane: false, released.Worker: true} {
		if record := released.State(t, node, RecordFile()); record.Joined != joined || record.ControlPlane {
			t.Errorf("%s: got %+v", node, record)
		}
	}
}
