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

// ejection is one run of eject, or the way back from a failed adoption.
type ejection struct {
	*run
	// plain says that the host's own kubelet already serves, and stopped that someone has stopped the unit.
	plain, stopped bool
	// mustServe says that a plain kubelet which does not come up is a step back.
	mustServe bool
	// runs is the revision to stay on, and kept the parts of it that the host's files lack.
	runs nodestate.Revision
	kept drift
}

// Eject needs neither the API nor the runtime. On a host without bootlet it changes nothing.
func Eject(ctx context.Context, node nodestate.Node, options Options) (Result, error) {
	e := &ejection{run: newRun(node, options)}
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
	// With only the cluster's side left, and that still out of reach, nothing changes.
	waiting := !host.HasDropIn() && !e.node.Has(nodestate.SpareDir) && host.HasUnit(finishUnit)
	err = e.reporter.Run(ctx,
		e.changingTask(!e.plain && !waiting, "Return to the plain kubelet", e.handBack),
		e.changingTask(!waiting, "Remove bootlet from the host", e.removeFromHost),
		e.changingTask(true, "Take the node out of the DaemonSet", e.leaveCluster),
	)
	if waiting && !e.DryRun && host.HasUnit(finishUnit) {
		e.result.Changed, e.result.Steps = false, []string{}
	}
	if err == nil {
		e.result.Message = "This node is ejected: " + nodestate.KubeletUnit + " is a plain kubelet again."
	}
	return err
}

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
	e.member, _ = connectNode(e.node) // leaveCluster tries again, and says why not
	e.result.Node = cmp.Or(e.settings.Name, e.member.name)

	answers := probe(ctx) == nil
	k := e.seat()
	e.plain = service.MainPID != 0 && programOf(service.MainPID) != nodestate.Binary && answers && !k.Serving
	if e.plain || !host.HasDropIn() && !e.settings.Adopted() {
		running := kubelet{binary: procPath(service.MainPID, "exe")}
		_ = running.askVersion(ctx) // it is only shown
		e.plain, e.result.Version = true, running.version
		return nil
	}
	if e.unit, err = readUnit(e.node, service); err != nil {
		return err
	}
	e.stopped = service.ActiveState == "inactive"
	e.mustServe = k.Serving || host.Ejecting.InPlace() && e.settings.Adopted()
	// After `kubeadm reset` there is no node whose kubelet could be kept.
	if runs, known := lastRunning(e.table().Look(), e.node.ProvenKubelets()); known && e.node.Has(nodestate.KubeletKubeconfig) {
		e.result.Version = runs.Version
		e.planKept(runs)
	} else {
		e.mustServe = false
	}
	if !e.mustServe {
		e.warn("no kubelet was serving, so the plain one is not put to the test\nsee 'systemctl status kubelet' afterwards")
	}
	return nil
}

// lastRunning is the holder's revision, unless that is still on trial.
func lastRunning(view seatdir.View, checkpoint nodestate.ProvenKubelets) (nodestate.Revision, bool) {
	if len(checkpoint.Revisions) == 0 {
		return nodestate.Revision{}, false
	}
	i := slices.IndexFunc(checkpoint.Revisions, func(proven nodestate.Revision) bool {
		return view.Holder != nil && view.Holder.Phase == seat.Serving && view.Holder.Revision == proven.ID()
	})
	return checkpoint.Revisions[max(i, 0)], true
}

// handBack leaves the node under bootlet if the plain kubelet does not come up.
func (e *ejection) handBack(ctx context.Context) error {
	if err := e.keep(); err != nil {
		return fmt.Errorf("keep the running kubelet: %w\nthe node stays adopted", err)
	}
	if e.stopped {
		return nil
	}
	err := e.restartPlain(ctx)
	if err == nil || !e.mustServe {
		return ctx.Err()
	}
	ctx = context.WithoutCancel(ctx)
	e.Timeout = max(e.Timeout, startPatience)
	if undoErr := errors.Join(e.restartUnderBootlet(ctx), removeKept(ctx)); undoErr != nil {
		return fmt.Errorf("%w\nnor did it come back under bootlet: %w", err, undoErr)
	}
	return hint.Wrap(err).Fix("the node stays adopted: mend the host's %s, then run the same command again", nodestate.KubeletUnit)
}

func (e *ejection) restartPlain(ctx context.Context) error {
	// systemd runs ExecStop only for a runner that lives, and that needs the node's settings.
	if _, err := e.node.Settings(); err != nil || !e.seat().FallbackReady {
		view, err := e.table().Step(ctx, seat.News{Event: seat.UnitStopped})
		if err = errors.Join(err, view.Kubelet.End(ctx)); err != nil {
			return err
		}
	}
	if err := e.restart(ctx, host.Ejecting); err != nil || !e.mustServe {
		return err
	}
	return e.await(ctx, "the plain kubelet to come up", startPatience, func(ctx context.Context) error {
		if err := probe(ctx); err != nil {
			return fmt.Errorf("%w; see 'journalctl -u kubelet'", err)
		}
		return nil
	})
}
