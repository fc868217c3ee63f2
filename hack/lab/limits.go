package lab

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// cpuPeriod is the kernel's default period for a CPU quota, in microseconds.
const cpuPeriod = 100_000

// LimitMemory keeps a running node to the memory that it uses now, its page cache included, until lift is called or it boots.
func (n *Node) LimitMemory() (lift func() error, err error) {
	limit, unlimited, err := n.limitFile("memory.limit_in_bytes", "memory.max")
	if err != nil {
		return nil, err
	}
	usageFile, _, err := n.limitFile("memory.usage_in_bytes", "memory.current")
	if err != nil {
		return nil, err
	}
	usage, err := os.ReadFile(usageFile)
	if err != nil {
		return nil, err
	}
	return func() error { return os.WriteFile(limit, []byte(unlimited), 0) }, os.WriteFile(limit, bytes.TrimSpace(usage), 0)
}

// LimitCPU keeps each of the node's containers that run a program to that many cores. Zero lifts the limit. The node as a whole
// cannot be limited, since cgroup v1 refuses a quota below that of any pod in it.
func (n *Node) LimitCPU(program string, cores float64) error {
	for _, dir := range n.cgroupDirs() {
		limit, quota, found := limitFileIn(dir, "cpu.cfs_quota_us", "cpu.max")
		if !found || !cgroupRuns(dir, program) {
			continue
		}
		if cores > 0 {
			quota = strconv.Itoa(int(cores * cpuPeriod))
		}
		// The container may have ended meanwhile.
		if err := os.WriteFile(limit, []byte(quota), 0); err != nil && cgroupRuns(dir, program) {
			return err
		}
	}
	return nil
}

// cgroupRuns reports whether a process with that name is in the cgroup itself.
func cgroupRuns(dir, program string) bool {
	procs, _ := os.ReadFile(filepath.Join(dir, "cgroup.procs"))
	return slices.ContainsFunc(strings.Fields(string(procs)), func(pid string) bool {
		name, _ := os.ReadFile(filepath.Join("/proc", pid, "comm"))
		return string(name) == program+"\n"
	})
}

// limitFile is limitFileIn for the node's own cgroup.
func (n *Node) limitFile(v1, v2 string) (path, unlimited string, err error) {
	for _, dir := range n.cgroupDirs() {
		if path, unlimited, found := limitFileIn(dir, v1, v2); found && filepath.Base(dir) == n.cgroup() {
			return path, unlimited, nil
		}
	}
	return "", "", fmt.Errorf("no cgroup of %s has %s or %s", n.Name, v1, v2)
}

// limitFileIn finds a cgroup's file by its names in cgroup v1 and v2. It also returns that version's word for no limit.
func limitFileIn(dir, v1, v2 string) (path, unlimited string, found bool) {
	for name, unlimited := range map[string]string{v1: "-1", v2: "max"} {
		if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
			return filepath.Join(dir, name), unlimited, true
		}
	}
	return "", "", false
}
