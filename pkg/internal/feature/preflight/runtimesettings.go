package preflight

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"

	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/artifact/download"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
)

const (
	systemdDriver  = "systemd"
	cgroupfsDriver = "cgroupfs"
)

// runtimeSettings is the part of containerd's config that its verbose status shows.
type runtimeSettings struct {
	Containerd struct {
		DefaultRuntimeName string
		Runtimes           map[string]struct{ Options struct{ SystemdCgroup bool } }
	}
	// SystemdCgroup is the setting of containerd's first shim.
	SystemdCgroup bool
	CNI           struct {
		BinDir, ConfDir string
		BinDirs         []string
	}
}

// cgroupDriver returns the runtime's cgroup driver, or "" if it does not report one. containerd serves
// RuntimeConfig only from 2.0 on, so for older ones the driver comes from their config.
func cgroupDriver(ctx context.Context, client *cri.Client, settings runtimeSettings) string {
	if reply, err := client.Runtime.RuntimeConfig(ctx, &runtimeapi.RuntimeConfigRequest{}); err == nil && reply.GetLinux() != nil {
		if reply.GetLinux().GetCgroupDriver() == runtimeapi.CgroupDriver_SYSTEMD {
			return systemdDriver
		}
		return cgroupfsDriver
	}
	switch runtime, known := settings.Containerd.Runtimes[settings.Containerd.DefaultRuntimeName]; {
	case runtime.Options.SystemdCgroup || settings.SystemdCgroup:
		return systemdDriver
	case known:
		return cgroupfsDriver
	default:
		return ""
	}
}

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
