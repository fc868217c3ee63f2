package bootstrap

import (
	"context"

	"github.com/bootlet/bootlet/pkg/internal/install"
	"github.com/bootlet/bootlet/pkg/internal/node"
	"github.com/bootlet/bootlet/pkg/internal/progress"
	"github.com/bootlet/bootlet/pkg/internal/render"
	"github.com/bootlet/bootlet/pkg/internal/report"
	"github.com/bootlet/bootlet/pkg/internal/status"
	"github.com/bootlet/bootlet/pkg/internal/systemd"
)

func (r *run) watched(do func(context.Context, *progress.Step) error) func(context.Context, *progress.Step) error {
	return r.Watched(r.Timeout, do)
}

func (r *run) startTemporary(ctx context.Context, step *progress.Step) error {
	if err := r.Connect(); err != nil {
		return err
	}
	if err := r.PlaceStaticPods(ctx, step, r.asset(render.BootstrapDir)); err != nil {
		return err
	}
	for _, unit := range []string{node.ProxyUnit, node.KubeletUnit} {
		if err := systemd.Start(ctx, unit); err != nil {
			return err
		}
	}
	if err := r.AwaitAPI(ctx, step); err != nil {
		return err
	}
	return systemd.Start(ctx, node.AgentUnit)
}

func (r *run) awaitProof(ctx context.Context, step *progress.Step) error {
	return r.AwaitProof(ctx, step, func(n report.Node) []string {
		return append(status.ControlPlaneProblems(n), status.KubeletProblems(n.Kubelet)...)
	})
}

func (r *run) removeTemporary(ctx context.Context, step *progress.Step) error {
	if err := r.reach(install.Pivoted); err != nil {
		return err
	}
	return r.RemoveTemporary(ctx, step)
}
