package preflight

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"

	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/artifact/download"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
)

// cniBinDir returns the directory in which the runtime looks for CNI plugins. Debian's containerd looks only in /usr/lib/cni.
func (s runtimeSettings) cniBinDir() string {
	if len(s.CNI.BinDirs) == 0 || slices.Contains(s.CNI.BinDirs, nodestate.CNIBinDir) {
		return cmp.Or(s.CNI.BinDir, nodestate.CNIBinDir)
	}
	return s.CNI.BinDirs[0]
}

// checkCNIDirs checks that the runtime reads bootlet's CNI config, and that the CNI plugins can be installed and run.
func (in *inspection) checkCNIDirs(f *findings, runtime string, settings runtimeSettings) {
	if in.cluster.PodNetwork.Disabled {
		if problem := settings.problemForOtherNetworks(); problem != "" {
			f.warn(runtime+" "+problem, "change the runtime's bin_dir and conf_dir, or give your pod network those directories")
		}
		return
	}
	if dir := settings.CNI.ConfDir; dir != "" && path.Clean(dir) != nodestate.CNIConfDir {
		f.fail(fmt.Sprintf("%s reads pod networks from %s, and bootlet writes its own to %s", runtime, dir, nodestate.CNIConfDir),
			"set the runtime's conf_dir to "+nodestate.CNIConfDir+", or set podNetwork.disabled")
	}
	dir := settings.cniBinDir()
	installed := !slices.ContainsFunc(download.CNIPluginNames(), func(plugin string) bool { return !in.exists(path.Join(dir, plugin)) })
	if v, err := in.volume(in.Path(dir)); err == nil && (v.NoExec || (v.ReadOnly && !installed)) {
		f.fail(fmt.Sprintf("%s runs CNI plugins from %s, which is read-only or noexec", runtime, dir),
			"remount it with rw,exec, or give the runtime another bin_dir")
	}
}

// problemForOtherNetworks says why the runtime would not find a pod network that installs itself in the usual places, or "".
func (s runtimeSettings) problemForOtherNetworks() string {
	confDir := path.Clean(cmp.Or(s.CNI.ConfDir, nodestate.CNIConfDir))
	if s.cniBinDir() == nodestate.CNIBinDir && confDir == nodestate.CNIConfDir {
		return ""
	}
	return fmt.Sprintf("reads CNI plugins from %s and their config from %s, and Cilium, Calico and Flannel write to %s and %s",
		s.cniBinDir(), confDir, nodestate.CNIBinDir, nodestate.CNIConfDir)
}

// CNIBinDirs returns the directories in which a runtime looks for CNI plugins.
func CNIBinDirs(ctx context.Context, client *cri.Client) ([]string, error) {
	state, err := client.Runtime.Status(ctx, &runtimeapi.StatusRequest{Verbose: true})
	var settings runtimeSettings
	_ = json.Unmarshal([]byte(state.GetInfo()["config"]), &settings) // only containerd reports its config
	return append([]string{settings.cniBinDir()}, settings.CNI.BinDirs...), err
}
