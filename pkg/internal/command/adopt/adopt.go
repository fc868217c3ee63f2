package adopt

import (
	"context"
	"errors"
	"fmt"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/system/host"
	"github.com/bootlet/bootlet/pkg/internal/system/systemd"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// adoption is one run of the adopt command. Its check step fills in the fields.
type adoption struct {
	*nodeCommand
	service systemd.Service
	// plain says that kubelet.service runs the host's own kubelet directly. running is then that process's kubelet.
	plain   bool
	running kubelet
	inUse   nodestate.Revision
	// onDisk is the kubelet that the host's files describe. It is incomplete if onDiskErr is set.
	onDisk    kubelet
	onDiskErr error
	// pending is the kubelet that a refresh is to try.
	pending *nodestate.HostKubelet
	cluster clusterState
}

// Adopt puts this kubeadm node's kubelet under bootlet, and waits until a proven kubelet pod has the seat.
// It changes nothing if a check fails.
func Adopt(ctx context.Context, node nodestate.Node, options Options) (Result, error) {
	a := &adoption{nodeCommand: newNodeCommand(node, options)}
	defer a.close()
	err := a.adopt(ctx)
	return a.result, err
}

func (a *adoption) adopt(ctx context.Context) error {
	unlock, err := host.Lock(ctx, a.node, a.Timeout)
	if err != nil {
		return err
	}
	defer unlock()
	if err := a.reporter.Run(ctx, a.task(true, "Check the node and the cluster", a.check)); err != nil {
		return err
	}
	agent, err := systemd.ActiveState(ctx, nodestate.AgentUnit)
	if err != nil {
		return err
	}
	intact := agent == "active" && host.HasUnit(nodestate.AgentUnit) && host.Adopting.InPlace() &&
		!fsutil.Exists(overrideDir) && host.IsSelfInstalled()
	if a.ReleaseURL != "" && a.ReleaseURL != a.settings.ReleaseURL {
		a.settings.ReleaseURL = a.ReleaseURL
		intact = false
	}
	err = a.reporter.Run(ctx,
		a.changingTask(a.cluster.admin != nil, "Install the kubelet DaemonSet", a.installInCluster),
		a.changingTask(a.plain, "Put the kubelet under bootlet", a.takeOver),
		a.changingTask(!a.plain && !intact, "Install bootlet and its units again", a.reinstall),
		a.changingTask(!a.cluster.labelled, "Label the node", a.nodeAPI.addLabel),
		a.changingTask(a.pending != nil, "Try the host's kubelet, flags and config", a.refresh),
		a.task(!a.DryRun, "Wait for the self-hosted kubelet", a.waitForSelfHostedKubelet),
	)
	if err == nil {
		a.result.Message = fmt.Sprintf("Node %s is adopted, and runs kubelet %s.", a.result.Node, a.result.Version)
	}
	return err
}

// takeOver restarts the plain kubelet as bootlet's system kubelet, and starts the agent.
// It rolls the host back if that kubelet does not come up.
func (a *adoption) takeOver(ctx context.Context) error {
	if err := a.installSystemKubelet(ctx); err != nil {
		return a.rollBack(ctx, err, false)
	}
	if err := a.restartUnderBootlet(ctx); err != nil {
		return a.rollBack(ctx, err, true)
	}
	if err := errors.Join(a.startAgent(ctx), removeOverrides(ctx)); err != nil {
		return err
	}
	// A pod from before an eject has the settings of that time, or is backing off.
	return a.nodeAPI.deleteKubeletPods(ctx)
}

// installSystemKubelet installs bootlet, the kubelet's binary and the node's state files, while the plain kubelet keeps running.
func (a *adoption) installSystemKubelet(ctx context.Context) error {
	if err := writeAdoptedMark(); err != nil {
		return err
	}
	err := errors.Join(removeUnit(ctx, finishUnit), systemd.Stop(ctx, nodestate.AgentUnit), host.InstallSelf(), a.running.addToStore(a.node))
	if err != nil {
		return err
	}
	if err := a.node.ProvenKubeletsFile().Write(nodestate.ProvenKubelets{Revisions: []nodestate.Revision{a.inUse}}); err != nil {
		return err
	}
	return a.node.SettingsFile().Write(a.settings)
}

// rollBack undoes a takeOver that failed with cause, and returns the error to show. restarted says that the kubelet was already restarted.
func (a *adoption) rollBack(ctx context.Context, cause error, restarted bool) error {
	a.step.SetActivity("putting the host back")
	// Neither an interrupt nor the timeout that has failed the adoption may cut the rollback short.
	ctx = context.WithoutCancel(ctx)
	a.Timeout = max(a.Timeout, startTimeout)
	e := &ejection{nodeCommand: a.nodeCommand, mustServe: true}
	var err error
	if restarted {
		e.planOverrides(a.inUse)
		err = errors.Join(e.writeOverrides(), e.restartPlainKubelet(ctx))
	}
	if err == nil {
		err = errors.Join(e.removeFromHost(ctx), e.leaveCluster(ctx))
	}
	if err != nil {
		return hint.Errorf("%w\nthe host could not be put back either: %w", cause, err).Fix("run 'bootlet eject'")
	}
	return fmt.Errorf("%w\nthe host was put back, and runs its plain kubelet", cause)
}

// reinstall repairs an adopted node by installing this bootlet, its units and its settings again. No kubelet restarts.
func (a *adoption) reinstall(ctx context.Context) error {
	if err := errors.Join(host.InstallSelf(), a.writeSettings(ctx, a.settings)); err != nil {
		return err
	}
	return errors.Join(host.Adopting.Install(ctx), removeOverrides(ctx))
}

// writeSettings writes the node's settings with the agent stopped.
// A running agent would repair the file from the copy that it read at its start.
func (a *adoption) writeSettings(ctx context.Context, settings nodestate.Settings) error {
	if err := systemd.Stop(ctx, nodestate.AgentUnit); err != nil {
		return err
	}
	a.settings = settings
	return errors.Join(a.node.SettingsFile().Write(settings), a.startAgent(context.WithoutCancel(ctx)))
}

func (a *adoption) startAgent(ctx context.Context) error {
	if !host.HasUnit(nodestate.AgentUnit) {
		if err := host.InstallUnit(ctx, nodestate.AgentUnit); err != nil {
			return err
		}
	}
	return systemd.Start(ctx, nodestate.AgentUnit)
}
