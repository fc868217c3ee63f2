package lab

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
)

// LimitMemory keeps a running node to the memory that it uses now, its page cache included, until lift is called or it boots.
func (n *Node) LimitMemory() (lift func() error, err error) {
	for _, dir := range n.cgroupDirs() {
		for _, files := range []struct{ usage, limit, none string }{
			{"memory.usage_in_bytes", "memory.limit_in_bytes", "-1"}, {"memory.current", "memory.max", "max"},
		} {
			usage, err := os.ReadFile(filepath.Join(dir, files.usage))
			if err != nil || filepath.Base(dir) != n.cgroup() {
				continue
			}
			limit := filepath.Join(dir, files.limit)
			return func() error { return os.WriteFile(limit, []byte(files.none), 0) }, os.WriteFile(limit, bytes.TrimSpace(usage), 0)
		}
	}
	return nil, fmt.Errorf("%s has no memory cgroup", n.Name)
}
