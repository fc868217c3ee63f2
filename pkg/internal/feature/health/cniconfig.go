package health

import (
	"os"
	"path"

	"github.com/bootlet/bootlet/pkg/internal/api/checks"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/system/podnet"
)

// cniConfig returns the result of the check cni-config, or none unless another pod network has been installed beside bootlet's.
func (h Host) cniConfig() checks.Results {
	// Preflight has warned of the files that were there before the node.
	setUp, err := os.Stat(h.Node.Path(nodestate.KubeletKubeconfig))
	if err != nil || len(h.Settings.PodCIDRs) == 0 {
		return nil
	}
	for _, other := range podnet.OtherConfigs(h.Node) {
		file := path.Join(nodestate.CNIConfDir, other.Name)
		if other.Wins() {
			return checks.Results{checks.CNIConfig.Result(checks.Warning, "%s has taken over, and bootlet's routes are still there", file)}
		} else if other.Modified.After(setUp.ModTime()) {
			return checks.Results{checks.CNIConfig.Result(checks.Failing, "%s is not used, because bootlet's pod network is on", file)}
		}
	}
	return nil
}
