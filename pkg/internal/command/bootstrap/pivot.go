package bootstrap

import (
	"context"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
	"github.com/bootlet/bootlet/pkg/internal/feature/status"
	"github.com/bootlet/bootlet/pkg/internal/system/systemd"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

func (r *run) watched(do func(context.Context, *ui.Step) error) func(context.Context, *ui.Step) error {
	return r.Watched(r.Timeout, do)
}

func (r *run) startTemporary(ctx context.Context, step *ui.Step) error {
	if err := r.Connect(); err != nil {
		return err
	}
	if err := r.PlaceStaticPods(ctx, step, r.asset(manifest.BootstrapDir)); err != nil {
		return err
	}
	for _, unit := range []string{nodestate.ProxyUnit, nodestate.KubeletUnit} {
		if err := systemd.Start(ctx, unit); err != nil {
			return err
		}
	}
	if err := r.AwaitAPI(ctx, step); err != nil {
		return err
	}
	return systemd.Start(ctx, nodestate.AgentUnit)
}

func (r *run) awaitProof(ctx context.Context, step *ui.Step) error {
	return r.AwaitProof(ctx, step, func(n report.Node) []string {
		return append(status.ControlPlaneProblems(n), status.KubeletProblems(n.Kubelet)...)
	})
}

func (r *run) removeTemporary(ctx context.Context, step *ui.Step) error {
	if err := r.reach(nodestate.Pivoted); err != nil {
		return err
	}
	return r.RemoveTemporary(ctx, step)
}
