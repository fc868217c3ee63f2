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

// adoption is one run of adopt. Its checks fill it in.
type adoption struct {
	*run
	service systemd.Service
	// plain says that kubelet.service runs the host's own kubelet, which is then running.
	plain   bool
	running kubelet
	inUse   nodestate.Revision
	// files is the kubelet that the host's files describe, as far as filesErr allows.
	files    kubelet
	filesErr error
	// pending is what a refresh is to try.
	pending *nodestate.HostKubelet
	cluster cluster
}

// Adopt returns once a proven kubelet pod has the seat. It changes nothing if a check fails.
func Adopt(ctx context.Context, node nodestate.Node, options Options) (Result, error) {
	a := &adoption{run: newRun(node, options)}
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
	intact := agent == "active" && host.HasUnit(nodestate.AgentUnit) && host.Adopting.InPlace() && !fsutil.Exists(keptDir) && host.HasSelf()
	if a.ReleaseURL != "" && a.ReleaseURL != a.settings.ReleaseURL {
		a.settings.ReleaseURL = a.ReleaseURL
		intact = false
	}
	err = a.reporter.Run(ctx,
		a.changingTask(a.cluster.admin != nil, "Install the kubelet DaemonSet", a.installInCluster),
		a.changingTask(a.plain, "Put the kubelet under bootlet", a.takeOver),
		a.changingTask(!a.plain && !intact, "Install bootlet and its units again", a.reinstall),
		a.changingTask(!a.cluster.labelled, "Label the node", a.member.label),
		a.changingTask(a.pending != nil, "Try the host's kubelet, flags and config", a.refresh),
		a.task(!a.DryRun, "Wait for the self-hosted kubelet", a.awaitPod),
	)
	if err == nil {
		a.result.Message = fmt.Sprintf("Node %s is adopted, and runs kubelet %s.", a.result.Node, a.result.Version)
	}
	return err
}

// takeOver leaves the host as it found it if the kubelet does not come up.
func (a *adoption) takeOver(ctx context.Context) error {
	if err := a.prepare(ctx); err != nil {
		return a.putBack(ctx, err, false)
	}
	if err := a.restartUnderBootlet(ctx); err != nil {
		return a.putBack(ctx, err, true)
	}
	if err := errors.Join(a.startAgent(ctx), removeKept(ctx)); err != nil {
		return err
	}
	// A pod from before an eject has the settings of that time, or is backing off.
	return a.member.replacePods(ctx)
}

// prepare installs all that the system kubelet needs, while the plain one carries on.
func (a *adoption) prepare(ctx context.Context) error {
	if err := mark(); err != nil {
		return err
	}
	err := errors.Join(removeUnit(ctx, finishUnit), systemd.Stop(ctx, nodestate.AgentUnit), host.InstallSelf(), a.running.store(a.node))
	if err != nil {
		return err
	}
	if err := a.node.ProvenKubeletsFile().Write(nodestate.ProvenKubelets{Revisions: []nodestate.Revision{a.inUse}}); err != nil {
		return err
	}
	return a.node.SettingsFile().Write(a.settings)
}

func (a *adoption) putBack(ctx context.Context, cause error, restarted bool) error {
	a.current.Show("putting the host back")
	// Neither an interrupt nor the timeout that has failed the adoption may cut the rollback short.
	ctx = context.WithoutCancel(ctx)
	a.Timeout = max(a.Timeout, startPatience)
	e := &ejection{run: a.run, mustServe: true}
	var err error
	if restarted {
		e.planKept(a.inUse)
		err = errors.Join(e.keep(), e.restartPlain(ctx))
	}
	if err == nil {
		err = errors.Join(e.removeFromHost(ctx), e.leaveCluster(ctx))
	}
	if err != nil {
		return hint.Errorf("%w\nthe host could not be put back either: %w", cause, err).Fix("run 'bootlet eject'")
	}
	return fmt.Errorf("%w\nthe host was put back, and runs its plain kubelet", cause)
}

// reinstall mends an adopted node, and brings it to this bootlet. No kubelet restarts.
func (a *adoption) reinstall(ctx context.Context) error {
	if err := errors.Join(host.InstallSelf(), a.writeSettings(ctx, a.settings)); err != nil {
		return err
	}
	return errors.Join(host.Adopting.Install(ctx), removeKept(ctx))
}

// writeSettings stops the agent meanwhile: it reads them once, and mends them from what it has read.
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
