package reset

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/system/containerd"
	"github.com/bootlet/bootlet/pkg/internal/system/firewall"
	"github.com/bootlet/bootlet/pkg/internal/system/host"
	"github.com/bootlet/bootlet/pkg/internal/system/nft"
	"github.com/bootlet/bootlet/pkg/internal/system/podnet"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// warnFunc reports something that a reset leaves behind, but that does not keep a new cluster from starting.
type warnFunc func(warning string)

// Run resets the host. If it is killed at any point, a new Survey and Run finish the reset.
func (p Plan) Run(ctx context.Context, reporter *ui.Reporter) error {
	if err := p.checkNotAdopted(); err != nil || p.Blank() {
		return err
	}
	if err := p.checkLinks(); err != nil {
		return err
	}
	unlock, err := p.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	task := func(name string, do func(context.Context, warnFunc) error) ui.Task {
		return ui.Do(name, func(ctx context.Context, step *ui.Step) error { return do(ctx, step.Warn) })
	}
	err = reporter.Run(ctx,
		task("Stop the agent and the kubelet", func(ctx context.Context, _ warnFunc) error { return p.stopUnits(ctx) }),
		task("Remove pods", p.removePods),
		task("Remove the pod network", p.removeNetworking),
		task("Unmount volumes", func(context.Context, warnFunc) error { return p.unmountBelow(nodestate.KubeletRoot, nodestate.RunDir) }),
		task("Remove data", func(ctx context.Context, warn warnFunc) error {
			return p.newRemover(warn).removeDirs(ctx, p.dataDirs()...)
		}),
		ui.If(len(p.installedPrograms()) > 0, "Remove the programs that bootlet installed", func(ctx context.Context, step *ui.Step) error {
			return p.removePrograms(ctx, step.Warn)
		}),
		task("Remove units and kernel settings", func(ctx context.Context, _ warnFunc) error { return p.uninstall(ctx) }),
		task("Remove keys and bootlet", p.removeKeysAndBinary),
	)
	if err != nil {
		return hint.Wrap(err).Fix("the reset is not finished: run it again")
	}
	return nil
}

// lock takes the host's lock, and fails if the plan that was shown no longer fits the host.
func (p Plan) lock(ctx context.Context) (unlock func(), err error) {
	if err := p.stopTrial(ctx); err != nil {
		return nil, err
	}
	if unlock, err = host.LockDespiteTrial(ctx, p.Node, host.ShortLockWait); err != nil {
		return nil, err
	}
	if p.readOwnership() != p.ownership {
		unlock()
		return nil, errors.New("another bootlet has just changed this host: run the same command again")
	}
	return unlock, nil
}

func (p Plan) removeNetworking(ctx context.Context, warn warnFunc) error {
	if err := p.removeProxyRules(ctx); err != nil {
		warn(fmt.Sprintf("kube-proxy's rules stay until the next boot: %v", err))
	}
	return p.removeNetwork(ctx)
}

// removeKeysAndBinary removes /etc/kubernetes and bootlet itself. The CA is the last key to go, since preflight treats a
// host that has it as used. The binary goes after it, so that a killed reset can be run again.
func (p Plan) removeKeysAndBinary(ctx context.Context, warn warnFunc) error {
	allButCA := p.newRemover(func(string) {}) // the second pass meets the same mounts
	allButCA.exclude(p.Path(nodestate.CAFile))
	if err := allButCA.removeDirs(ctx, nodestate.PKIDir, nodestate.KubernetesDir); err != nil {
		return err
	}
	return p.newRemover(warn).removeDirs(ctx, nodestate.PKIDir, nodestate.KubernetesDir, nodestate.InstallDir)
}

// machine holds the operations with which a reset changes a host, so that tests can replace them.
type machine struct {
	nodestate.Node

	stopTrial, stopUnits, uninstall               func(context.Context) error
	removeNetwork, removeProxyRules               func(context.Context) error
	stopRuntime, removeRuntimeUnit, removePackage func(context.Context) error

	mounts  func() ([]*mountinfo.Info, error)
	isolate func(mountPoint string) error
	unmount func(mountPoint string) error
	remove  func(dir *os.Root, name string) error
	kill    func(pid int) error
}

func newMachine(node nodestate.Node) machine {
	return machine{
		Node:      node,
		stopTrial: withSystemd(host.StopTrial),
		stopUnits: withSystemd(host.StopUnits),
		removeNetwork: func(ctx context.Context) error {
			return errors.Join(podnet.Teardown(ctx), firewall.Remove(ctx, node), nft.RemoveTable(nft.PolicyTable))
		},
		stopRuntime:       withSystemd(containerd.Stop),
		removeRuntimeUnit: withSystemd(containerd.Installation{Node: node}.RemoveUnit),
		removePackage:     host.RemoveIPTables,
		removeProxyRules:  removeProxyRules,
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

// withSystemd wraps do so that it does nothing on a host without systemd.
func withSystemd(do func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		if !fsutil.Exists("/run/systemd/system") {
			return nil
		}
		return do(ctx)
	}
}
