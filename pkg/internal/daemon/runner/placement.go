package runner

import (
	"bytes"
	"os"
	"path/filepath"

	"github.com/bootlet/bootlet/pkg/internal/api/kubeletconfig"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

// placementFile names the settings under which the CPU and memory managers' state was written.
const placementFile = nodestate.StateDir + "/placement"

// clearPlacement removes that state where it would keep this kubelet from starting, whether it is the new one or the fallback.
func clearPlacement(path, root string, runs nodestate.Revision) error {
	placement := []byte(kubeletconfig.Placement(runs.Args, runs.Config))
	// With no record, this is the node's first kubelet under bootlet, and the state is its own.
	if before, err := os.ReadFile(path); err == nil && !bytes.Equal(before, placement) {
		for _, name := range []string{"cpu_manager_state", "memory_manager_state"} {
			if err := fsutil.Remove(filepath.Join(root, name)); err != nil {
				return err
			}
		}
	}
	return fsutil.WriteFile(path, placement, 0o600)
}
