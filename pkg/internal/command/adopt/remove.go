package adopt

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/system/host"
	"github.com/bootlet/bootlet/pkg/internal/system/systemd"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/linux"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	// finishUnit cleans up the Node object after an eject, once the API can be reached again.
	finishUnit  = "bootlet-eject.service"
	finishRetry = 2 * time.Second
	// runnerGrace is more than a runner with no kubelet needs to end.
	runnerGrace = 5 * time.Second
)

func removeUnit(ctx context.Context, unit string) error {
	if err := systemd.Stop(ctx, unit); err != nil {
		return err
	}
	return host.RemoveUnit(ctx, unit)
}

// removeFromHost removes bootlet's units, containers, cgroup and state. It leaves the binary and host.AdoptedMark for leaveCluster.
func (e *ejection) removeFromHost(ctx context.Context) error {
	// If this run is killed, the mark may be the only sign that the eject is unfinished.
	if err := writeAdoptedMark(); err != nil {
		return err
	}
	// Without the drop-in a pod's runner ends, and without the settings none starts.
	if err := errors.Join(removeUnit(ctx, nodestate.AgentUnit), host.RemoveDropIn(ctx)); err != nil {
		return err
	}
	if err := e.node.SettingsFile().Remove(); err != nil {
		return err
	}
	containers, _ := e.runtime.Containers(ctx, names.Namespace) // with the runtime down, they end by themselves
	for _, c := range containers {
		if c.Running && c.Name == names.Kubelet && strings.HasPrefix(c.PodName, names.Kubelet+"-") && e.runsBootlet(ctx, c.ID) {
			_ = e.runtime.Stop(ctx, c.ID, runnerGrace)
		}
	}
	hierarchies, _ := linux.CgroupHierarchies(linux.CgroupRoot)
	for _, hierarchy := range hierarchies {
		_ = unix.Rmdir(filepath.Join(hierarchy, nodestate.KubeletCgroup)) // one that a mount helper still uses goes at the next boot
	}
	// Rendered assets are the user's, and may hold another cluster's only keys.
	return errors.Join(removeAllBut(e.node.Path(nodestate.StateDir), e.node.Path(nodestate.AssetDir)),
		os.RemoveAll(e.node.Path(nodestate.RunDir)), os.RemoveAll(e.node.Path(nodestate.StateCopyDir)))
}

func (e *ejection) runsBootlet(ctx context.Context, container string) bool {
	details, err := e.runtime.Inspect(ctx, container)
	return err == nil && len(details.Args) > 0 && details.Args[0] == nodestate.Binary
}

// writeAdoptedMark writes the file that marks the host as adopted, even if its settings are gone.
func writeAdoptedMark() error {
	return fsutil.WriteFile(host.AdoptedMark, []byte("kubeadm made this node. `bootlet eject` takes bootlet off it.\n"), 0o644)
}

// removeAllBut empties dir of all but one entry, and removes dir itself if that leaves it empty.
func removeAllBut(dir, except string) error {
	entries, _ := os.ReadDir(dir) // what is missing has none
	for _, entry := range entries {
		if path := filepath.Join(dir, entry.Name()); path != except {
			if err := os.RemoveAll(path); err != nil {
				return err
			}
		}
	}
	_ = unix.Rmdir(dir) // a mount point or a link stays too
	return nil
}

// leaveCluster cleans up the Node object, waits for the kubelet pod to go, and removes the rest of bootlet.
// If the API cannot be reached, it starts finishUnit to do that later.
func (e *ejection) leaveCluster(ctx context.Context) error {
	if err := e.cleanNodeObject(ctx); err != nil {
		e.warn(fmt.Sprintf("the Node keeps its label for now: %v\n"+
			"%s takes it off once the API is back, and then removes the rest of bootlet", err, finishUnit))
		if err := errors.Join(host.InstallSelf(), host.InstallUnit(ctx, finishUnit)); err != nil {
			return err
		}
		return systemd.Start(ctx, finishUnit)
	}
	if e.nodeAPI.client != nil && e.runtime.Ping(ctx) == nil && nodestate.CheckKubelet(ctx) == nil {
		err := e.waitFor(ctx, "the kubelet pod to go", startTimeout, func(ctx context.Context) error {
			if pods, err := e.nodeAPI.kubeletPods(ctx); err != nil || len(pods) == 0 {
				return err
			}
			return errors.New("the DaemonSet controller has not removed the kubelet pod yet")
		})
		if err != nil {
			e.warn("the kubelet pod is still in the API: it can do nothing, and goes once the DaemonSet controller works")
		}
	}
	if err := systemd.Stop(ctx, finishUnit); err != nil {
		return err
	}
	return removeInstallDir(ctx)
}

// cleanNodeObject removes bootlet's metadata from the Node. It does nothing on a host that has no kubelet.conf.
func (e *ejection) cleanNodeObject(ctx context.Context) (err error) {
	if !e.node.Has(nodestate.KubeletKubeconfig) {
		return nil
	}
	if e.nodeAPI, err = connectNode(e.node); err != nil {
		return err
	}
	return e.nodeAPI.removeMetadata(ctx)
}

// removeInstallDir removes finishUnit, bootlet's binary and, last, host.AdoptedMark.
func removeInstallDir(ctx context.Context) error {
	if err := errors.Join(host.RemoveUnit(ctx, finishUnit), removeAllBut(nodestate.InstallDir, host.AdoptedMark)); err != nil {
		return err
	}
	// A power cut must not bring back a binary without the mark, which is how bootlet's own nodes look.
	if err := errors.Join(fsutil.SyncDir(nodestate.InstallDir), fsutil.Remove(host.AdoptedMark)); err != nil {
		return err
	}
	return removeAllBut(nodestate.InstallDir, "")
}

// FinishEject completes an eject that could not reach the API, and retries without a limit. It is finishUnit's command.
func FinishEject(ctx context.Context, node nodestate.Node, options Options) (Result, error) {
	e := &ejection{nodeCommand: newNodeCommand(node, options)}
	err := e.reporter.Run(ctx, e.changingTask(host.HasUnit(finishUnit), "Take the node out of the DaemonSet", func(ctx context.Context) error {
		return wait.Until(ctx, "the API", finishRetry, e.step.SetWaitReason, e.tryFinish)
	}))
	return e.result, err
}

// tryFinish makes one attempt to clean up the Node object, and then removes the rest of bootlet.
func (e *ejection) tryFinish(ctx context.Context) error {
	unlock, err := host.Lock(ctx, e.node, e.Timeout)
	if err != nil {
		return err
	}
	defer unlock()
	// An adopt or an eject that ran in between has removed the unit.
	if !host.HasUnit(finishUnit) || host.OriginOf(e.node) != host.Adopted {
		return host.RemoveUnit(ctx, finishUnit)
	}
	if err := e.cleanNodeObject(ctx); err != nil {
		return err
	}
	return removeInstallDir(ctx)
}
