package bootstrap

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/command/pivot"
	"github.com/bootlet/bootlet/pkg/internal/feature/status"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// verify waits until `bootlet status` would pass and a pod reaches a Service by its name, and then records the set-up as finished.
func (b *bootstrapper) verify(ctx context.Context, step *ui.Step) error {
	// The probe pod needs no leader, so its first attempt runs while the new leaders wait for their Leases.
	var firstAttempt sync.WaitGroup
	podsWork := b.setup.Phase == nodestate.Finished
	if !podsWork {
		firstAttempt.Go(func() { podsWork = b.ProbePod(b.Client).CheckWorkloads(ctx).AllPassed() })
	}
	err := b.waitUntilHealthy(ctx, step)
	firstAttempt.Wait()
	if err != nil {
		return err
	}
	if !podsWork {
		if err := b.ProbePod(b.Client).WaitForWorkloads(ctx, step.SetWaitReason); err != nil {
			return err
		}
	}
	if b.Cluster.PodNetwork.Disabled {
		step.Warn("podNetwork is disabled: the node is Ready only once your own pod network runs")
	}
	return b.writePhase(nodestate.Finished)
}

// waitUntilHealthy waits until `bootlet status` would pass, and the node serves with its certificate and at the virtual address.
func (b *bootstrapper) waitUntilHealthy(ctx context.Context, step *ui.Step) error {
	collector, err := status.NewCollector(b.Node, b.Admin)
	if err != nil {
		return err
	}
	ownNetwork := b.Cluster.PodNetwork.Disabled
	return wait.Until(ctx, "a healthy cluster", b.Settings.Seat.ScaleDuration(2*poll), step.SetWaitReason, func(ctx context.Context) error {
		facts := collector.Collect(ctx)
		problems := slices.DeleteFunc(status.Evaluate(facts).Problems, func(problem status.Problem) bool {
			return ownNetwork && problem.Kind == status.NodeNotReady || problem.Kind == status.BetweenVersions
		})
		if len(problems) > 0 {
			return pivot.JoinProblems(status.Messages(problems))
		}
		if _, err := os.Stat(b.Node.Path(nodestate.KubeletServerCert)); err != nil {
			return errors.New("the kubelet has no serving certificate yet: see kubectl get csr")
		}
		if b.Cluster.VirtualIP != "" {
			if err := canConnect(ctx, "tcp", config.APIServerAt(b.Cluster.VirtualIP)); err != nil {
				return fmt.Errorf("no node serves at the virtual address: %w", err)
			}
		}
		return nil
	})
}
