package recovery

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/bootlet/bootlet/pkg/internal/await"
	"github.com/bootlet/bootlet/pkg/internal/controller"
	"github.com/bootlet/bootlet/pkg/internal/host"
	"github.com/bootlet/bootlet/pkg/internal/install"
	"github.com/bootlet/bootlet/pkg/internal/names"
	"github.com/bootlet/bootlet/pkg/internal/node"
	"github.com/bootlet/bootlet/pkg/internal/pivot"
	"github.com/bootlet/bootlet/pkg/internal/progress"
	"github.com/bootlet/bootlet/pkg/internal/render"
	"github.com/bootlet/bootlet/pkg/internal/report"
	"github.com/bootlet/bootlet/pkg/internal/status"
	"github.com/bootlet/bootlet/pkg/internal/systemd"
)

// startTemporary leaves the proxy stopped, so that the kubelet starts none of the API's pods before they are mended.
func (r *run) startTemporary(ctx context.Context, step *progress.Step) error {
	if err := errors.Join(r.Connect(), r.PlaceStaticPods(ctx, filepath.Join(workDir, render.BootstrapDir))); err != nil {
		return err
	}
	if err := systemd.Start(ctx, node.KubeletUnit); err != nil {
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

func (r *run) awaitProof(ctx context.Context, step *progress.Step) error {
	// A kubelet that starts afresh finds the API at once.
	for _, unit := range slices.Backward(host.Units()) {
		if err := systemd.Restart(ctx, unit); err != nil {
			return err
		}
	}
	if err := await.Until(ctx, "the node to register", poll, step.Note, func(ctx context.Context) error { return r.LabelControlPlane(ctx, r.Client) }); err != nil {
		return err
	}
	// Temporary leaders that do no work would make no pod to wait for.
	waits, ctx := errgroup.WithContext(ctx)
	waits.Go(func() error { return r.awaitWork(ctx, nil) })
	waits.Go(func() error { return r.AwaitProof(ctx, step, status.ControlPlaneProblems) })
	return waits.Wait()
}

func (r *run) removeTemporary(ctx context.Context, step *progress.Step) error {
	r.journal.Pivoted = true
	if err := errors.Join(r.Connect(), r.journal.write()); err != nil {
		return err
	}
	record, _ := install.ReadRecord() // a damaged one is replaced
	if err := (install.Record{Phase: install.Finished, Cluster: r.Cluster, Joined: record.Joined, ControlPlane: record.Joined}).Write(); err != nil {
		return err
	}
	return r.RemoveTemporary(ctx, step)
}

// verify waits for nothing that another node or the pod network has to do.
func (r *run) verify(ctx context.Context, step *progress.Step) error {
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	if err := r.awaitWork(ctx, step.Note); err != nil {
		return err
	}
	r.awaitKubelet(ctx, step)
	return errors.Join(os.RemoveAll(workDir), journalFile().Remove())
}

// awaitWork sets each leader a task.
func (r *run) awaitWork(ctx context.Context, note func(string)) error {
	checks, ctx := errgroup.WithContext(ctx)
	for _, component := range []string{names.ControllerManager, names.Scheduler} {
		checks.Go(func() error {
			return await.Until(ctx, component+" to do its work", poll, note, func(ctx context.Context) error {
				working, err := controller.Probe(ctx, r.Client, r.Settings.PauseImage, component)
				if err == nil && !working {
					return await.Final(pivot.Unfit{Component: component, Err: fmt.Errorf("%s looks healthy, but does no work\nsee 'kubectl -n %s logs ds/%[1]s'", component, names.Namespace)})
				}
				return err
			})
		})
	}
	return checks.Wait()
}

// awaitKubelet only warns: a node serves on its system kubelet, and the rollout may have been stuck before.
func (r *run) awaitKubelet(ctx context.Context, step *progress.Step) {
	ctx, cancel := context.WithTimeout(ctx, 2*r.Settings.Seat.TrialDeadline.Duration)
	defer cancel()
	err := await.Until(ctx, "the self-hosted kubelet", poll, step.Note, func(context.Context) error {
		local, err := report.File().Read()
		return errors.Join(err, pivot.Problems(status.KubeletProblems(local.Kubelet)))
	})
	if err != nil {
		step.Warn(err.Error() + "\nsee 'bootlet kubelet status'")
	}
}
