package lab

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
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

// LimitCPU keeps a running node to that many cores until it boots. Zero lifts the limit.
func (n *Node) LimitCPU(cores float64) error {
	limit, quota, err := n.limitFile("cpu.cfs_quota_us", "cpu.max")
	if err != nil {
		return err
	}
	if cores > 0 {
		quota = strconv.Itoa(int(cores * cpuPeriod))
	}
	return os.WriteFile(limit, []byte(quota), 0)
}

// limitFile finds a file of the node's own cgroup by its names in cgroup v1 and v2. It also returns that version's word for no limit.
func (n *Node) limitFile(v1, v2 string) (path, unlimited string, err error) {
	for _, dir := range n.cgroupDirs() {
		if filepath.Base(dir) != n.cgroup() {
			continue
		}
		for name, unlimited := range map[string]string{v1: "-1", v2: "max"} {
			if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
				return filepath.Join(dir, name), unlimited, nil
			}
		}
	}
	return "", "", fmt.Errorf("no cgroup of %s has %s or %s: %w", n.Name, v1, v2, os.ErrNotExist)
}
