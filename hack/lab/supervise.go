package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"golang.org/x/sys/unix"
)

const (
	runcDir  = "runc"
	initFile = "init.pid"
)

// Supervise is the process that stands for a node's hardware. It runs the node,
// again after each reboot, until the node powers off. Ending ctx cuts the power.
func (n *Node) Supervise(ctx context.Context) error {
	// runc leaves the node's init to us.
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return err
	}
	unix.Umask(0o022)
	if n.VM {
		return n.runVM(ctx)
	}
	for ctx.Err() == nil {
		if reboot, err := n.runOnce(ctx); err != nil || !reboot {
			return err
		}
	}
	return nil
}

func (n *Node) runOnce(power context.Context) (reboot bool, err error) {
	// Only the running node heeds a cut: half a mount is worse than a late cut.
	ctx := context.WithoutCancel(power)
	err = n.withDisk(ctx, func(root string) error {
		init, err := n.startInit(ctx, root)
		if err != nil {
			return err
		}
		exited := make(chan error, 1)
		go func() {
			_, err := init.Wait()
			exited <- err
		}()
		select {
		case err := <-exited:
			reboot = os.Remove(filepath.Join(root, ".reboot")) == nil
			return err
		case <-power.Done():
			// The disk goes first: a dying node unmounts its overlays, which syncs.
			return errors.Join(dropUnsynced(root, n.path(diskFile)), init.Kill())
		}
	})
	return reboot, err
}

// withDisk mounts and personalises the node's disk, and leaves nothing that uses it.
func (n *Node) withDisk(ctx context.Context, use func(root string) error) (err error) {
	root := n.path("root")
	if err := os.MkdirAll(root, 0o700); err != nil {
		return err
	}
	if err := run(ctx, "mount", "-t", "ext4", "-o", "loop,noinit_itable", n.path(diskFile), root); err != nil {
		return err
	}
	defer func() {
		err = errors.Join(err, n.sweep(ctx), unix.Unmount(root, unix.MNT_DETACH), n.waitDetached(ctx))
	}()
	if err := n.personalise(ctx, root); err != nil {
		return err
	}
	return use(root)
}

func (n *Node) startInit(ctx context.Context, root string) (*os.Process, error) {
	if err := n.writeSpec(root); err != nil {
		return nil, err
	}
	// The node inherits these streams, which are the supervisor's log.
	create := n.runc(ctx, "create", "--bundle", n.path(), "--pid-file", n.path(initFile), n.cgroup())
	create.Stdout, create.Stderr = os.Stdout, os.Stderr
	if err := create.Run(); err != nil {
		return nil, fmt.Errorf("runc create: %w", err)
	}
	pid, err := n.initPID()
	if err != nil {
		return nil, err
	}
	if err := n.plug(pid); err != nil {
		return nil, err
	}
	if err := run(ctx, n.runc(ctx, "start", n.cgroup()).Args...); err != nil {
		return nil, err
	}
	return os.FindProcess(pid)
}

func (n *Node) runc(ctx context.Context, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, "runc", append([]string{"--root", n.path(runcDir)}, args...)...)
}
