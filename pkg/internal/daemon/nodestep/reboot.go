package nodestep

import (
	"context"
	"errors"
	"os"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/system/staticpod"
	"github.com/bootlet/bootlet/pkg/internal/system/systemd"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// rebootMarker is on tmpfs, so its absence shows that the host has rebooted.
const rebootMarker = nodestate.RunDir + "/rebooting"

// reboot reboots the host. The agent of the next boot calls it again, and then it waits until the kubelet and the etcd member are back.
func (e *Executor) reboot(ctx context.Context, keepQuorum bool) error {
	if _, err := os.Stat(e.Node.Path(rebootMarker)); err != nil && e.state.Rebooting {
		return e.waitAfterReboot(ctx)
	}
	// The drain has taken time, in which another member may have gone.
	if keepQuorum {
		if err := e.checkEtcd(ctx, true); err != nil {
			return err
		}
	}
	// Leftover copies of etcd's manifest are disabled, so that the next boot starts the pod that waitAfterReboot waits for.
	if e.runsOwnEtcd() {
		if err := staticpod.DisableCopies(e.Node.Path(nodestate.EtcdManifest), e.warn); err != nil {
			return err
		}
	}
	e.state.Rebooting = true
	if err := fsutil.WriteFile(e.Node.Path(rebootMarker), nil, 0o600); err != nil {
		return err
	}
	if err := e.Node.StepFile().Write(e.state); err != nil {
		return err
	}
	if err := systemd.Reboot(ctx); err != nil {
		return err
	}
	<-ctx.Done()
	return errors.New("the host did not reboot")
}

// waitAfterReboot waits until the kubelet is healthy, and the node's etcd member too if bootlet runs one.
func (e *Executor) waitAfterReboot(ctx context.Context) error {
	if err := wait.Until(ctx, "the kubelet", poll, nil, nodestate.CheckKubelet); err != nil {
		return err
	}
	if !e.runsOwnEtcd() {
		return nil
	}
	return e.waitForEtcd(ctx, 2)
}

// runsOwnEtcd reports whether this node has an etcd member that bootlet manages.
func (e *Executor) runsOwnEtcd() bool {
	return !e.Settings.Adopted() && fsutil.TargetExists(e.Node.Path(nodestate.EtcdManifest))
}
