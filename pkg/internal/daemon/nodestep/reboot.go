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

// bootMark is on tmpfs, and so is gone in the next boot.
const bootMark = nodestate.RunDir + "/rebooting"

// reboot is done in the next boot, once the node has a kubelet and its etcd member is back.
func (r *Runner) reboot(ctx context.Context, spare bool) error {
	if _, err := os.Stat(r.Node.Path(bootMark)); err != nil && r.record.Rebooting {
		return r.awaitReturn(ctx)
	}
	// The drain has taken time, in which another member may have gone.
	if spare {
		if err := r.checkEtcd(ctx, true); err != nil {
			return err
		}
	}
	// The next boot must start the member that awaitReturn waits for.
	if r.runsOwnEtcd() {
		if err := staticpod.DisableCopies(r.Node.Path(nodestate.EtcdManifest), r.warn); err != nil {
			return err
		}
	}
	r.record.Rebooting = true
	if err := fsutil.WriteFile(r.Node.Path(bootMark), nil, 0o600); err != nil {
		return err
	}
	if err := r.Node.StepFile().Write(r.record); err != nil {
		return err
	}
	if err := systemd.Reboot(ctx); err != nil {
		return err
	}
	<-ctx.Done()
	return errors.New("the host did not reboot")
}

func (r *Runner) awaitReturn(ctx context.Context) error {
	probe := nodestate.NewKubeletProbe()
	defer probe.Close()
	if err := wait.Until(ctx, "the kubelet", poll, nil, probe.Check); err != nil {
		return err
	}
	if !r.runsOwnEtcd() {
		return nil
	}
	return r.awaitEtcd(ctx, 2)
}

func (r *Runner) runsOwnEtcd() bool {
	return !r.Settings.Adopted() && fsutil.Reachable(r.Node.Path(nodestate.EtcdManifest))
}
