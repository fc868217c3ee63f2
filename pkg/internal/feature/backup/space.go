package backup

import (
	"fmt"
	"math"
	"slices"

	"github.com/bootlet/bootlet/pkg/internal/api/kubeletconfig"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// freeMargin must stay free on a disk that the node needs. It is two of etcd's log segments: etcd stops when it cannot create the next.
const freeMargin = 128 << 20

// nodeDirs are the directories whose disks a backup must not fill.
type nodeDirs struct {
	// data are the directories of etcd and bootlet. The kubelet evicts pods when the disks of kubelet or images run low.
	data, kubelet, images []string
}

func defaultNodeDirs(node nodestate.Node) nodeDirs {
	return nodeDirs{
		data:    []string{node.Path(nodestate.EtcdDataDir), node.Path(nodestate.StateDir)},
		kubelet: []string{node.Path(nodestate.KubeletRoot)},
		images:  []string{node.Path("/var/lib/containerd"), node.Path("/var/lib/containers")},
	}
}

// diskSpace describes the disk of a backup directory. size is 0 for a file system that reports none.
type diskSpace struct {
	size, free int64
	// limits are the amounts of free space below which the node is harmed: 0 for etcd, and each eviction threshold.
	limits []int64
}

// checkRoom returns an error if a backup of that size in dir would stop etcd or cause pod evictions.
func (s source) checkRoom(dir string, size int64) error {
	if s.scheduled {
		return s.spaceAt(dir).check(dir, size)
	}
	return s.spaceAt(dir).withoutCrossedLimits().check(dir, size)
}

// spaceAt measures the disk that holds dir, and finds the limits of the node's directories on the same disk.
func (s source) spaceAt(dir string) diskSpace {
	volume, err := fsutil.VolumeOf(dir)
	if err != nil {
		return diskSpace{}
	}
	holds := func(dirs []string) bool {
		return slices.ContainsFunc(dirs, func(dir string) bool {
			other, err := fsutil.VolumeOf(dir)
			return err == nil && fsutil.Exists(dir) && other.Device == volume.Device
		})
	}
	found := diskSpace{size: int64(volume.Size), free: int64(volume.Free)}
	kubelet, _ := s.node.ProvenKubelets().Last() // without one, the default thresholds count
	addThresholds := func(signal string) {
		found.limits = append(found.limits, kubeletconfig.DiskThresholds(kubelet.Args, kubelet.Config, signal, found.size)...)
	}
	if holds(s.dirs.data) {
		found.limits = append(found.limits, 0)
	}
	if holds(s.dirs.kubelet) {
		addThresholds("nodefs.available")
	}
	// Images in a place that is not known may be on the kubelet's disk.
	if holds(s.dirs.images) || holds(s.dirs.kubelet) && !slices.ContainsFunc(s.dirs.images, fsutil.Exists) {
		addThresholds("imagefs.available")
	}
	return found
}

// reserve returns how many bytes a backup must leave free.
func (s diskSpace) reserve() int64 {
	if len(s.limits) == 0 {
		return 0
	}
	return slices.Max(s.limits) + freeMargin
}

// withoutCrossedLimits drops the limits that the disk has already crossed, so that a requested backup still works on a node that is
// evicting pods.
func (s diskSpace) withoutCrossedLimits() diskSpace {
	s.limits = slices.DeleteFunc(slices.Clone(s.limits), func(limit int64) bool { return limit > s.free })
	return s
}

// check returns an error if a backup of that size in dir would use part of the reserve.
func (s diskSpace) check(dir string, size int64) error {
	if s.size == 0 || size+s.reserve() <= s.free {
		return nil
	}
	why := ""
	if s.reserve() > 0 {
		why = fmt.Sprintf(", of which %s must stay free so that etcd runs and no pod is evicted", ui.Size(s.reserve()))
	}
	return hint.Errorf("%s has %s free, and %s are needed%s", dir, ui.Size(s.free), ui.Size(size+s.reserve()), why).
		Fix("make room, or save to another disk")
}

// budget returns how many bytes a series of backups may keep: share percent of the disk, and at most half of the room above the
// reserve. The other half is for the next backup and for the node. used is the series' current size.
func (s diskSpace) budget(share, used int64) int64 {
	if s.size == 0 {
		return math.MaxInt64
	}
	return max(min(s.size/100*share, (used+s.free-s.reserve())/2), 0)
}
