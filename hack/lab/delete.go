package lab

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// Delete removes nodes, in whatever state a killed run left them. A node that
// does not exist is no error. The network and services go with the last node.
func (l *Lab) Delete(ctx context.Context, names ...string) error {
	return l.locked(ctx, func() error {
		var errs []error
		for _, name := range names {
			if err := l.remove(ctx, name); err != nil {
				errs = append(errs, fmt.Errorf("deleting %s: %w", name, err))
			}
		}
		left, err := l.Names()
		if err == nil && len(left) == 0 {
			err = l.stopShared(ctx)
		}
		return errors.Join(append(errs, err)...)
	})
}

func (l *Lab) remove(ctx context.Context, name string) error {
	if err := checkName(name); err != nil {
		return err
	}
	// Nothing starts before the record is written.
	if n, err := l.Node(name); err == nil {
		if err := n.Cut(ctx); err != nil {
			return err
		}
	}
	return os.RemoveAll(filepath.Join(l.state, "nodes", name))
}

// cgroup names the node's cgroups. No other node, of any lab, has the same.
func (n *Node) cgroup() string { return "bootlet-lab-" + n.MachineID }

// sweep kills the node's processes and removes its cgroups. They lie beneath
// those of whoever booted it, so it has to search.
func (n *Node) sweep(ctx context.Context) error {
	err := Poll(ctx, "the node's cgroups to empty", time.Minute, func(context.Context) error {
		var errs []error
		for _, dir := range slices.Backward(n.cgroupDirs()) {
			killCgroup(dir)
			if err := syscall.Rmdir(dir); err != nil && !errors.Is(err, syscall.ENOENT) {
				errs = append(errs, fmt.Errorf("%s: %w", dir, err))
			}
		}
		return errors.Join(errs...)
	})
	return errors.Join(err, os.RemoveAll(n.path(runcDir)), os.RemoveAll(n.path(initFile)))
}

// cgroupDirs lists the node's cgroups and all within them, parents first.
func (n *Node) cgroupDirs() []string {
	var dirs []string
	_ = filepath.WalkDir("/sys/fs/cgroup", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && strings.Contains(path+"/", "/"+n.cgroup()+"/") {
			dirs = append(dirs, path)
		}
		return nil
	})
	return dirs
}

func killCgroup(dir string) {
	procs, _ := os.ReadFile(filepath.Join(dir, "cgroup.procs"))
	for field := range strings.FieldsSeq(string(procs)) {
		if pid, err := strconv.Atoi(field); err == nil && pid > 1 {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
	// On cgroup v1 a frozen process does not die until it is thawed.
	if state, err := os.OpenFile(filepath.Join(dir, "freezer.state"), os.O_WRONLY, 0); err == nil {
		_, _ = state.WriteString("THAWED")
		_ = state.Close()
	}
}
