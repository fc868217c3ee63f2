package runner

import (
	"bytes"
	"os"
	"path/filepath"

	"github.com/bootlet/bootlet/pkg/internal/atomicfile"
	"github.com/bootlet/bootlet/pkg/internal/kubeletconf"
	"github.com/bootlet/bootlet/pkg/internal/node"
	"github.com/bootlet/bootlet/pkg/internal/revision"
)

// placementFile names the settings under which the CPU and memory managers' state was written.
const placementFile = node.StateDir + "/placement"

// clearPlacement removes that state where it would keep this kubelet from starting, whether it is the new one or the fallback.
func clearPlacement(path, root string, runs revision.Revision) error {
	placement := []byte(kubeletconf.Placement(runs.Args, runs.Config))
	// With no record, this is the node's first kubelet under bootlet, and the state is its own.
	if before, err := os.ReadFile(path); err == nil && !bytes.Equal(before, placement) {
		for _, name := range []string{"cpu_manager_state", "memory_manager_state"} {
			if err := atomicfile.Remove(filepath.Join(root, name)); err != nil {
				return err
			}
		}
	}
	return atomicfile.Write(path, placement, 0o600)
}
