package recovery

import (
	"context"
	"errors"
	"os"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/command/pivot"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
	"github.com/bootlet/bootlet/pkg/internal/feature/status"
	"github.com/bootlet/bootlet/pkg/internal/system/host"
	"github.com/bootlet/bootlet/pkg/internal/system/systemd"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// startTemporary leaves the proxy stopped, so that the kubelet starts none of the API's pods before they are mended.
func (r *run) startTemporary(ctx context.Context, step *ui.Step) error {
	if err := errors.Join(r.connect(), r.PlaceStaticPods(ctx, step, r.Node.Path(workDir, manifest.BootstrapDir))); err != nil {
		return err
	}
	if err := systemd.Start(ctx, nodestate.KubeletUnit); err != nil {
		return err
	}
	if !r.found.ExternalEtcd {
		if err := r.awaitEtcd(ctx, step); err != nil {
			// With no etcd, an API server's failure says nothing of its spec.
			return errors.New(err.Error())
		}
	}
	return r.AwaitAPI(ctx, step)
}

func (r *run) awaitProof(ctx context.Context, step *ui.Step) error {
	// A kubelet that starts afresh finds the API at once.
	for _, unit := range slices.Backward(host.Units()) {
		if err := systemd.Restart(ctx, unit); err != nil {
			return err
		}
	}
	if err := wait.Until(ctx, "the node to register", poll, step.Note, func(ctx context.Context) error { return r.LabelControlPlane(ctx, r.Client) }); err != nil {
		return err
	}
	// Temporary leaders that do no work would make no pod to wait for.
	waits, waiting := errgroup.WithContext(ctx)
	waits.Go(func() error { return r.awaitWork(waiting, nil, func(string) {}) })
	waits.Go(func() error { return r.AwaitProof(waiting, step, status.ControlPlaneProblems) })
	err := waits.Wait()
	if err != nil && errors.Is(context.Cause(ctx), context.DeadlineExceeded) {
		local, _ := report.File(r.Node).Read() // without a report, no pod is proven
		return r.blameUnprovenEdit(err, local.Node)
	}
	return err
}

// blameUnprovenEdit makes a timeout the fault of an edit whose pod was never proven, so that the checkpoint is tried next.
func (r *run) blameUnprovenEdit(timeout error, local report.Node) error {
	for _, name := range names.ControlPlane() {
		if r.specs[name].origin == ofEdit && local.Checkpoint(name).Revision == "" {
			return pivot.Unfit{Component: name, Err: hint.Wrap(timeout).Fix("see 'kubectl -n %s describe ds/%s'", names.Namespace, name)}
		}
	}
	return timeout
}

func (r *run) removeTemporary(ctx context.Context, step *ui.Step) error {
	r.journal.Pivoted = true
	if err := errors.Join(r.connect(), r.writeJournal()); err != nil {
		return err
	}
	setup, _ := r.Node.Setup() // a damaged one is replaced
	finished := nodestate.SetupState{Phase: nodestate.Finished, Cluster: r.Cluster, Joined: setup.Joined, ControlPlane: setup.Joined}
	if err := r.Node.SetupFile().Write(finished); err != nil {
		return err
	}
	// A run that resumes here may follow one that had ended its exemptions.
	exempt := func(ctx context.Context) error { return r.beginExemptions(ctx, step) }
	if err := wait.Until(ctx, "admission to let the recovery through", poll, step.Note, exempt); err != nil {
		return err
	}
	return r.RemoveTemporary(ctx, step)
}

// verify waits for nothing that another node or the pod network has to do.
func (r *run) verify(ctx context.Context, step *ui.Step) error {
	checking, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	if err := r.awaitWork(checking, step.Note, step.Warn); err != nil {
		return err
	}
	r.awaitKubelet(checking, step)
	if err := r.endExemptions(ctx, step); err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(r.Node.Path(workDir)), journalFile(r.Node).Remove())
}

// awaitKubelet only warns: a node serves on its system kubelet, and the rollout may have been stuck before.
func (r *run) awaitKubelet(ctx context.Context, step *ui.Step) {
	trial := wait.Options{Interval: poll, Timeout: 2 * r.Settings.Seat.TrialDeadline.Duration, Note: step.Note}
	err := trial.Until(ctx, "the self-hosted kubelet", func(context.Context) error {
		local, err := report.File(r.Node).Read()
		return errors.Join(err, pivot.Problems(status.KubeletProblems(local.Kubelet)))
	})
	if err != nil {
		step.Warn(err.Error() + "\nsee 'bootlet kubelet status'")
	}
}
