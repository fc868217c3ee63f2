package reset

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/linux"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const killTimeout = 15 * time.Second

// killLeftovers kills the kubelet and whatever still runs in its pods, and removes the kubelet's cgroup.
func (m machine) killLeftovers(ctx context.Context) error {
	err := wait.Options{Interval: 20 * time.Millisecond, Timeout: killTimeout}.Until(ctx, "processes to end", func(context.Context) error {
		// Pods are first, since one of them may be a runner that would start another kubelet.
		pids := processesIn(append(m.podCgroups(), m.findCgroups(nodestate.KubeletCgroup)...))
		if len(pids) == 0 {
			return nil
		}
		for _, pid := range pids {
			_ = m.kill(pid) // the next listing shows whether it worked
		}
		return hint.Errorf("processes %v of pods or the kubelet do not end", pids).Fix("if they wait for a dead disk or server, reboot")
	})
	if err != nil {
		return err
	}
	for _, dir := range m.findCgroups(nodestate.KubeletCgroup) {
		_ = unix.Rmdir(dir) // an empty cgroup that lingers does no harm
	}
	return nil
}

// findCgroups returns the directories of a top-level cgroup: in the one hierarchy of cgroup v2, or in each of v1.
func (m machine) findCgroups(name string) []string {
	hierarchies, _ := linux.CgroupHierarchies(m.Path(linux.CgroupRoot)) // no cgroups, no processes
	var dirs []string
	for _, hierarchy := range hierarchies {
		if dir := filepath.Join(hierarchy, name); fsutil.Exists(dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// podCgroups returns the cgroups of the pods in the kubelet's root directory. Another distribution's kubelet may have others in kubepods.
func (m machine) podCgroups() []string {
	pods, _ := os.ReadDir(m.Path(nodestate.KubeletRoot + "/pods")) // on unknown, nothing is killed
	var dirs []string
	for _, top := range append(m.findCgroups("kubepods"), m.findCgroups("kubepods.slice")...) {
		for _, dir := range subtree(top) {
			// The systemd driver writes a UID's dashes as underscores.
			name := strings.ReplaceAll(strings.TrimSuffix(filepath.Base(dir), ".slice"), "_", "-")
			if slices.ContainsFunc(pods, func(pod os.DirEntry) bool { return strings.HasSuffix(name, "pod"+pod.Name()) }) {
				dirs = append(dirs, dir)
			}
		}
	}
	return dirs
}

// processesIn lists the processes in the cgroups and below them, except for init and this one.
func processesIn(cgroups []string) []int {
	var pids []int
	for _, cgroup := range cgroups {
		for _, dir := range subtree(cgroup) {
			list, _ := os.ReadFile(filepath.Join(dir, "cgroup.procs")) // the cgroup may have just gone
			for field := range strings.FieldsSeq(string(list)) {
				// A process of another PID namespace shows as 0, which to kill(2) means this process's group.
				if pid, _ := strconv.Atoi(field); pid > 1 && pid != os.Getpid() && !slices.Contains(pids, pid) {
					pids = append(pids, pid)
				}
			}
		}
	}
	return pids
}

// subtree lists top and every directory below it.
func subtree(top string) []string {
	var dirs []string
	_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			dirs = append(dirs, path)
		}
		return nil
	})
	return dirs
}
