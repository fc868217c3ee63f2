package recovery

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/feature/health"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// checkWorkloads is the last step, so that the recovery is complete even if the pod network or DNS is broken.
func (r *recoverer) checkWorkloads(ctx context.Context, step *ui.Step) error {
	err := r.waitForWorkloads(ctx, step)
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("the recovery has finished and need not be run again, but workloads do not work yet\n%w", err)
	}
	return err
}

// waitForWorkloads waits until pods reach a Service by its name, on every Ready node if this is a control-plane node.
func (r *recoverer) waitForWorkloads(ctx context.Context, step *ui.Step) error {
	if r.state.Worker {
		return r.ProbePod(r.Client).WaitForWorkloads(ctx, step.SetWaitReason)
	}
	if err := r.Connect(); err != nil {
		return err
	}
	// CoreDNS may be on a node that cannot return until the user has read this command's result.
	if r.apiHasMoved() && r.mayHaveOtherNodes(ctx) {
		step.Warn("pods are not checked, since the other nodes do not know the API's new address yet")
		return nil
	}
	err := health.WaitForAllNodes(ctx, r.Client, step.SetWaitReason)
	if errors.Is(err, health.ErrRequestRefused) {
		step.Warn(err.Error())
	} else if err != nil {
		return err
	}
	return r.ProbePod(r.Client).WaitForWorkloads(ctx, step.SetWaitReason)
}

func (r *recoverer) mayHaveOtherNodes(ctx context.Context) bool {
	nodes, err := r.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{Limit: 2})
	return err != nil || len(nodes.Items) > 1
}
