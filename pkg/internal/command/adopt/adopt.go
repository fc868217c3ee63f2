package adopt

import (
	"context"
	"errors"
	"fmt"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
	"github.com/bootlet/bootlet/pkg/internal/system/host"
	"github.com/bootlet/bootlet/pkg/internal/system/systemd"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

// adoption is one run of adopt. Its checks fill it in.
type adoption struct {
	*run
	seatOf
	service systemd.Service
	unit    unit
	// plain says that kubelet.service runs the host's own kubelet, which is then running.
	plain   bool
	running kubelet
	inUse   nodestate.Revision
	// files is the kubelet that the host's files describe, as far as filesErr allows.
	files    kubelet
	filesErr error
	// pending is what a refresh is to try.
	pending *nodestate.HostKubelet
	member  member
	cluster cluster
}

// seatOf is what it takes to look at this node's seat.
type seatOf struct {
	node     nodestate.Node
	settings nodestate.Settings
	runtime  *cri.Client
}

// Adopt returns once a proven kubelet pod has the seat. It changes nothing if a check fails.
func Adopt(ctx context.Context, node nodestate.Node, options Options) (Result, error) {
	a := &adoption{run: newRun(options), seatOf: seatOf{node: node}}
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
	if err := a.show(ctx, "Check the node and the cluster", a.check); err != nil {
		return err
	}
	agent, err := systemd.ActiveState(ctx, nodestate.AgentUnit)
	if err != nil {
		return err
	}
	whole := agent == "active" && host.HasUnit(nodestate.AgentUnit) && host.Adopting.InPlace() && !fsutil.Exists(keptDir) && host.HasSelf()
	if a.ReleaseURL != "" && a.ReleaseURL != a.settings.ReleaseURL {
		a.settings.ReleaseURL, whole = a.ReleaseURL, false
	}
	err = a.perform(ctx,
		step{"Install the kubelet DaemonSet", a.cluster.admin != nil, a.installInCluster},
		step{"Put the kubelet under bootlet", a.plain, a.takeOver},
		step{"Install bootlet and its units again", !a.plain && !whole, a.reinstall},
		step{"Label the node", !a.cluster.labelled, a.member.label},
		step{"Try the host's kubelet, flags and config", a.pending != nil, a.refresh},
	)
	if err == nil && !a.DryRun {
		err = a.show(ctx, "Wait for the self-hosted kubelet", a.awaitPod)
	}
	if err == nil {
		a.result.Message = fmt.Sprintf("Node %s is adopted, and runs kubelet %s.", a.result.Node, a.result.Version)
	}
	return err
}

// takeOver leaves the host as it found it if the kubelet does not come up.
func (a *adoption) takeOver(ctx context.Context) error {
	restarted := false
	err := a.prepare(ctx)
	if err == nil {
		restarted = true
		err = a.restartUnderBootlet(ctx, a.run)
	}
	if err != nil {
		return a.putBack(context.WithoutCancel(ctx), err, restarted)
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
	if err := errors.Join(removeUnit(ctx, finishUnit), systemd.Stop(ctx, nodestate.AgentUnit), host.InstallSelf(), a.running.store(a.node)); err != nil {
		return err
	}
	if err := a.node.ProvenKubeletsFile().Write(nodestate.ProvenKubelets{Revisions: []nodestate.Revision{a.inUse}}); err != nil {
		return err
	}
	return a.node.SettingsFile().Write(a.settings)
}

func (a *adoption) putBack(ctx context.Context, cause error, restarted bool) error {
	a.current.Show("putting the host back")
	// The way back is not cut short by a timeout that was too short for the way there.
	a.Timeout = max(a.Timeout, startPatience)
	e := &ejection{run: a.run, seatOf: a.seatOf, unit: a.unit, member: a.member, mustServe: true}
	var err error
	if restarted {
		e.planKept(a.inUse)
		err = errors.Join(e.keep(), e.restartPlain(ctx))
	}
	if err == nil {
		err = errors.Join(e.removeFromHost(ctx), e.leaveCluster(ctx))
	}
	if err != nil {
		return fmt.Errorf("%w\nthe host could not be put back either: %w\nrun 'bootlet eject'", cause, err)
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
