package runner

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

const cgroupRoot = "/sys/fs/cgroup"

// moveToKubeletCgroup moves a kubelet from its runner's cgroup to its own. In a pod's cgroup it would have the CPU
// weight of a pod without requests, and count towards the memory that it evicts pods for.
func moveToKubeletCgroup(pid int) error {
	hierarchies := []string{cgroupRoot}
	if !fsutil.Exists(filepath.Join(cgroupRoot, "cgroup.controllers")) {
		hierarchies = nil
		entries, err := os.ReadDir(cgroupRoot)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if dir := filepath.Join(cgroupRoot, entry.Name()); entry.IsDir() && fsutil.Exists(filepath.Join(dir, "cgroup.procs")) {
				hierarchies = append(hierarchies, dir)
			}
		}
	}
	var errs []error
	for _, dir := range hierarchies {
		// A new cpuset of cgroup v1 has no CPUs; its root has them all.
		if !fsutil.Exists(filepath.Join(dir, "cpuset.cpu_exclusive")) {
			dir = filepath.Join(dir, nodestate.KubeletCgroup)
		}
		errs = append(errs, os.MkdirAll(dir, 0o755), os.WriteFile(filepath.Join(dir, "cgroup.procs"), []byte(strconv.Itoa(pid)), 0))
	}
	return errors.Join(errs...)
}
