package runner

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/linux"
)

// moveToKubeletCgroup moves a kubelet from its runner's cgroup to its own. In a pod's cgroup it would have the CPU
// weight of a pod without requests, and count towards the memory that it evicts pods for.
func moveToKubeletCgroup(pid int) error {
	hierarchies, err := linux.CgroupHierarchies(linux.CgroupRoot)
	errs := []error{err}
	for _, dir := range hierarchies {
		if !fsutil.Exists(filepath.Join(dir, "cgroup.procs")) {
			continue // nothing is mounted there
		}
		// A new cpuset of cgroup v1 has no CPUs; its root has them all.
		if !fsutil.Exists(filepath.Join(dir, "cpuset.cpu_exclusive")) {
			dir = filepath.Join(dir, nodestate.KubeletCgroup)
		}
		errs = append(errs, os.MkdirAll(dir, 0o755), os.WriteFile(filepath.Join(dir, "cgroup.procs"), []byte(strconv.Itoa(pid)), 0))
	}
	return errors.Join(errs...)
}
