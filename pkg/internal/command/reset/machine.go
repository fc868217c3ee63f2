package reset

import (
	"context"
	"errors"
	"os"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/system/host"
	"github.com/bootlet/bootlet/pkg/internal/system/podnet"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

// machine is all that a reset can do to a host.
type machine struct {
	nodestate.Node

	stopTrial, stopUnits, uninstall func(context.Context) error
	removeNetwork, removeProxyRules func(context.Context) error

	mounts  func() ([]*mountinfo.Info, error)
	isolate func(mountPoint string) error
	unmount func(mountPoint string) error
	remove  func(dir *os.Root, name string) error
	kill    func(pid int) error
}

func newMachine(node nodestate.Node) machine {
	return machine{
		Node:             node,
		stopTrial:        withSystemd(host.StopTrial),
		stopUnits:        withSystemd(host.StopUnits),
		removeNetwork:    podnet.Teardown,
		removeProxyRules: removeProxyRules,
		uninstall: func(ctx context.Context) error {
			return errors.Join(withSystemd(host.RemoveUnits)(ctx), host.RemoveKernelFiles())
		},
		mounts:  func() ([]*mountinfo.Info, error) { return mountinfo.GetMounts(nil) },
		isolate: func(point string) error { return unix.Mount("", point, "", unix.MS_PRIVATE|unix.MS_REC, "") },
		// Detaching does not wait for a file server that is gone.
		unmount: func(point string) error { return unix.Unmount(point, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW) },
		remove:  (*os.Root).Remove,
		kill:    func(pid int) error { return unix.Kill(pid, unix.SIGKILL) },
	}
}

// withSystemd skips what a host without systemd cannot have.
func withSystemd(do func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		if !fsutil.Exists("/run/systemd/system") {
			return nil
		}
		return do(ctx)
	}
}
