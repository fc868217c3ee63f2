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

// startTemporary starts etcd and the temporary control plane.
// The API proxy stays stopped, so that the kubelet starts none of the API's pods before they are repaired.
func (r *recoverer) startTemporary(ctx context.Context, step *ui.Step) error {
	if err := errors.Join(r.connect(), r.InstallStaticPods(ctx, step, r.Node.Path(workDir, manifest.BootstrapDir))); err != nil {
		return err
	}
	if err := systemd.Start(ctx, nodestate.KubeletUnit); err != nil {
		return err
	}
	if !r.state.ExternalEtcd {
		if err := r.waitForEtcd(ctx, step); err != nil {
			// This drops a pivot.ComponentError: with no etcd, an API server's failure is not the fault of its spec.
			return errors.New(err.Error())
		}
	}
	return r.WaitForAPI(ctx, step)
}

// waitUntilProven restarts the node's units, labels its Node, and waits until the self-hosted control plane is proven here.
func (r *recoverer) waitUntilProven(ctx context.Context, step *ui.Step) error {
	// A kubelet that starts afresh finds the API at once.
	for _, unit := range slices.Backward(host.Units()) {
		if err := systemd.Restart(ctx, unit); err != nil {
			return err
		}
	}
	label := func(ctx context.Context) error { return r.LabelControlPlane(ctx, r.Client) }
	if err := wait.Until(ctx, "the node to register", poll, step.SetWaitReason, label); err != nil {
		return err
	}
	// Temporary leaders that do no work would make no pod to wait for.
	waits, waiting := errgroup.WithContext(ctx)
	waits.Go(func() error { return r.testLeaders(waiting, nil, func(string) {}) })
	waits.Go(func() error { return r.WaitUntilProven(waiting, step, status.ControlPlaneProblems) })
	err := waits.Wait()
	if err != nil && errors.Is(context.Cause(ctx), context.DeadlineExceeded) {
		local, _ := report.File(r.Node).Read() // without a report, no pod is proven
		return r.blameUnprovenEdit(err, local.Node)
	}
	return err
}

// blameUnprovenEdit turns a timeout into a ComponentError if a spec from the backup's DaemonSet was never proven, so that
// its checkpoint is tried next.
func (r *recoverer) blameUnprovenEdit(timeout error, local report.Node) error {
	for _, name := range names.ControlPlane() {
		if r.specs[name].origin == originBackupDaemonSet && local.Checkpoint(name).Revision == "" {
			return pivot.ComponentError{Component: name, Err: hint.Wrap(timeout).Fix("see 'kubectl -n %s describe ds/%s'", names.Namespace, name)}
		}
	}
	return timeout
}

// removeTemporary records the pivot and the finished set-up, and then removes the temporary control plane.
func (r *recoverer) removeTemporary(ctx context.Context, step *ui.Step) error {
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
	if err := wait.Until(ctx, "admission to let the recovery through", poll, step.SetWaitReason, exempt); err != nil {
		return err
	}
	return r.RemoveTemporary(ctx, step)
}

// verify tests the leaders, ends the exemptions and deletes the journal. It depends on no other node, nor on the pod network.
func (r *recoverer) verify(ctx context.Context, step *ui.Step) error {
	checking, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	if err := r.testLeaders(checking, step.SetWaitReason, step.Warn); err != nil {
		return err
	}
	r.waitForKubelet(checking, step)
	if err := r.endExemptions(ctx, step); err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(r.Node.Path(workDir)), journalFile(r.Node).Remove())
}

// waitForKubelet waits for the self-hosted kubelet, and only warns on a timeout: the system kubelet serves, and a rollout
// may have been stuck before.
func (r *recoverer) waitForKubelet(ctx context.Context, step *ui.Step) {
	trial := wait.Options{Interval: poll, Timeout: 2 * r.Settings.Seat.TrialDeadline.Duration, OnRetry: step.SetWaitReason}
	err := trial.Until(ctx, "the self-hosted kubelet", func(context.Context) error {
		local, err := report.File(r.Node).Read()
		return errors.Join(err, pivot.JoinProblems(status.KubeletProblems(local.Kubelet)))
	})
	if err != nil {
		step.Warn(err.Error() + "\nsee 'bootlet kubelet status'")
	}
}
