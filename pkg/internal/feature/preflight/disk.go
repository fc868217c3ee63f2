package preflight

import (
	"context"
	"fmt"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

const (
	// roomForPrograms holds a kubelet, and beside it a download or bootlet itself.
	roomForPrograms = 256 << 20
	// roomForEtcd holds the two log files that etcd allocates at its start, and a small database.
	roomForEtcd = 192 << 20
	// evictionPercent is the free share of a disk below which the kubelet evicts pods by default.
	evictionPercent = 15
)

// checkDisk checks that the node's directories are writable and have enough free space, and that programs can run there.
func (in *inspection) checkDisk(_ context.Context, f *findings) {
	type need struct {
		dir  string
		room uint64
	}
	needs := []need{
		{nodestate.StateDir, roomForPrograms}, {nodestate.InstallDir, roomForPrograms},
		{nodestate.KubeletRoot, 0}, {nodestate.KubernetesDir, 0}, {"/etc/systemd/system", 0},
	}
	if in.runsEtcd() {
		needs = append(needs, need{nodestate.EtcdDataDir, roomForEtcd})
	}
	volumes := map[string]fsutil.Volume{}
	for _, n := range needs {
		v, err := in.volume(in.Path(n.dir))
		volumes[n.dir] = v
		switch {
		case err != nil:
			f.fail(fmt.Sprintf("%s cannot be used: %v", n.dir, err), "make it a directory that root can write to")
		case v.ReadOnly:
			f.fail(n.dir+" is on a read-only filesystem", "remount it with rw, or mount a writable one there")
		case v.Free < n.room && !in.ownCluster:
			f.fail(fmt.Sprintf("%s has %s free, and needs %s", n.dir, ui.Size(v.Free), ui.Size(n.room)),
				"free some space, or mount a larger disk there")
		}
	}
	// StateDir may be noexec: the kubelet then runs from its copy in InstallDir.
	if volumes[nodestate.InstallDir].NoExec {
		f.fail(nodestate.InstallDir+" is on a noexec filesystem, and bootlet and the kubelet run from it",
			"remount it with exec, or mount another filesystem there")
	}
	pods := volumes[nodestate.KubeletRoot]
	if pods.Free < pods.Size/100*evictionPercent {
		f.warn(fmt.Sprintf("%s has %s of %s free: under %d%% the kubelet may evict pods",
			nodestate.KubeletRoot, ui.Size(pods.Free), ui.Size(pods.Size), evictionPercent),
			"free some space, or lower kubelet.config.evictionHard")
	}
	f.okIfEmpty(ui.Size(pods.Free) + " free for " + nodestate.KubeletRoot)
}
