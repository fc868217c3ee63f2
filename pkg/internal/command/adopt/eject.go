package adopt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/seat"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
	"github.com/bootlet/bootlet/pkg/internal/system/host"
	"github.com/bootlet/bootlet/pkg/internal/system/seatdir"
	"github.com/bootlet/bootlet/pkg/internal/system/systemd"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// ejection is one run of the eject command, or the rollback of a failed adoption.
type ejection struct {
	*nodeCommand
	// plain says that the host's own kubelet already serves. stopped says that someone has stopped the unit.
	plain, stopped bool
	// mustServe says that a kubelet was serving before, so the eject fails unless the plain kubelet comes up.
	mustServe bool
	// revision is the kubelet to keep running.
	revision nodestate.Revision
	// overrides are the parts of revision that differ from the host's files.
	overrides drift
}

// Eject returns an adopted node to its plain kubelet, and removes bootlet.
// It needs neither the API nor the runtime. On a host without bootlet it changes nothing.
func Eject(ctx context.Context, node nodestate.Node, options Options) (Result, error) {
	e := &ejection{nodeCommand: newNodeCommand(node, options)}
	defer e.close()
	err := e.eject(ctx)
	return e.result, err
}

func (e *ejection) eject(ctx context.Context) error {
	unlock, err := host.Lock(ctx, e.node, e.Timeout)
	if err != nil {
		return err
	}
	defer unlock()
	switch host.OriginOf(e.node) {
	case host.Own:
		return hint.Errorf("bootlet made this node itself, so it has no plain kubelet to return to").
			Fix("eject is for adopted nodes; 'bootlet reset' destroys this one")
	case host.Untouched:
		e.result.Message = "This host is not adopted: there is nothing to do."
		return nil
	}
	if err := e.reporter.Run(ctx, e.task(true, "Check the node", e.check)); err != nil {
		return err
	}
	// If an earlier eject has left only the Node to clean up, and the API is still down, this one changes nothing.
	waiting := !host.HasDropIn() && !e.node.Has(nodestate.StateCopyDir) && host.HasUnit(finishUnit)
	err = e.reporter.Run(ctx,
		e.changingTask(!e.plain && !waiting, "Return to the plain kubelet", e.returnToPlainKubelet),
		e.changingTask(!waiting, "Remove bootlet from the host", e.removeFromHost),
		e.changingTask(true, "Take the node out of the DaemonSet", e.leaveCluster),
	)
	if waiting && !e.DryRun && host.HasUnit(finishUnit) {
		e.result.Changed = false
		e.result.Steps = []string{}
	}
	if err == nil {
		e.result.Message = "This node is ejected: " + nodestate.KubeletUnit + " is a plain kubelet again."
	}
	return err
}

// check finds out which kubelet runs now, and plans the overrides that will keep it running.
func (e *ejection) check(ctx context.Context) error {
	service, err := systemd.Describe(ctx, nodestate.KubeletUnit)
	if err != nil {
		return err
	}
	// Lost state must not trap a node under bootlet: it then gets what the host's files say.
	e.settings, _ = e.node.Settings()
	if e.runtime, err = cri.Dial(cmp.Or(e.settings.RuntimeSocket, host.RuntimeSockets()[0])); err != nil {
		return err
	}
	e.nodeAPI, _ = connectNode(e.node) // leaveCluster tries again, and says why not
	e.result.Node = cmp.Or(e.settings.Name, e.nodeAPI.name)

	answers := nodestate.CheckKubelet(ctx) == nil
	k := e.seatReport()
	e.plain = service.MainPID != 0 && programOf(service.MainPID) != nodestate.Binary && answers && !k.Serving
	if e.plain || !host.HasDropIn() && !e.settings.Adopted() {
		running := kubelet{binary: procPath(service.MainPID, "exe")}
		_ = running.readVersion(ctx) // it is only shown
		e.plain = true
		e.result.Version = running.version
		return nil
	}
	if e.unit, err = readUnit(e.node, service); err != nil {
		return err
	}
	e.stopped = service.ActiveState == "inactive"
	e.mustServe = k.Serving || host.Ejecting.InPlace() && e.settings.Adopted()
	// After `kubeadm reset` there is no node whose kubelet could be kept.
	revision, known := lastProvenRevision(e.seatDir().Read(), e.node.ProvenKubelets())
	if known && e.node.Has(nodestate.KubeletKubeconfig) {
		e.result.Version = revision.Version
		e.planOverrides(revision)
	} else {
		e.mustServe = false
	}
	if !e.mustServe {
		e.warn("no kubelet was serving, so the plain one is not tested\nsee 'systemctl status kubelet' afterwards")
	}
	return nil
}

// lastProvenRevision returns the revision that has the seat if it is proven, and otherwise the newest proven one.
func lastProvenRevision(view seatdir.View, checkpoint nodestate.ProvenKubelets) (nodestate.Revision, bool) {
	if len(checkpoint.Revisions) == 0 {
		return nodestate.Revision{}, false
	}
	i := slices.IndexFunc(checkpoint.Revisions, func(proven nodestate.Revision) bool {
		return view.Holder != nil && view.Holder.Phase == seat.Serving && view.Holder.Revision == proven.ID()
	})
	return checkpoint.Revisions[max(i, 0)], true
}

// returnToPlainKubelet restarts kubelet.service without bootlet. If that kubelet does not come up, it puts the node under bootlet again.
func (e *ejection) returnToPlainKubelet(ctx context.Context) error {
	if err := e.writeOverrides(); err != nil {
		return fmt.Errorf("keep the running kubelet: %w\nthe node stays adopted", err)
	}
	if e.stopped {
		return nil
	}
	err := e.restartPlainKubelet(ctx)
	if err == nil || !e.mustServe {
		return ctx.Err()
	}
	ctx = context.WithoutCancel(ctx)
	e.Timeout = max(e.Timeout, startTimeout)
	if undoErr := errors.Join(e.restartUnderBootlet(ctx), removeOverrides(ctx)); undoErr != nil {
		return fmt.Errorf("%w\nnor did it come back under bootlet: %w", err, undoErr)
	}
	return hint.Wrap(err).Fix("the node stays adopted: repair the host's %s, then run the same command again", nodestate.KubeletUnit)
}

// restartPlainKubelet restarts kubelet.service with the host's own command and, if mustServe is set, waits until it is healthy.
func (e *ejection) restartPlainKubelet(ctx context.Context) error {
	// systemd runs ExecStop only for a runner that lives, and that needs the node's settings.
	if _, err := e.node.Settings(); err != nil || !e.seatReport().FallbackReady {
		view, err := e.seatDir().Step(ctx, seat.Event{Type: seat.UnitStopped})
		if err = errors.Join(err, view.Kubelet.Stop(ctx)); err != nil {
			return err
		}
	}
	if err := e.restartKubelet(ctx, host.Ejecting); err != nil || !e.mustServe {
		return err
	}
	return e.waitFor(ctx, "the plain kubelet to come up", startTimeout, func(ctx context.Context) error {
		if err := nodestate.CheckKubelet(ctx); err != nil {
			return fmt.Errorf("%w; see 'journalctl -u kubelet'", err)
		}
		return nil
	})
}
