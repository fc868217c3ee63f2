package operator

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
)

const catchUpRetry = time.Minute

// tidy removes an upgrade's bundles. The control plane keeps them while a worker has yet to fetch them, and catchUp removes them later.
func (a *stepAttempt) tidy(ctx context.Context, step v1alpha1.Step) error {
	nodes := nodesOf(step)
	if i := slices.IndexFunc(a.op.Status.Steps, isUnfinishedFetch); i >= 0 {
		nodes, _ = splitByDone(a.op.Status.Steps[i])
	}
	return a.runOnNodes(ctx, a.stepSpec(v1alpha1.Tidy), nodes...)
}

// fetchLate gives the bundles to the workers that were away at the start of the upgrade, and have returned since.
func (a *stepAttempt) fetchLate(ctx context.Context) error {
	i := slices.IndexFunc(a.op.Status.Steps, isUnfinishedFetch)
	if i < 0 || a.op.Spec.Upgrade == nil || len(a.op.Spec.Upgrade.Bundles) == 0 {
		return nil
	}
	spec := a.stepSpec(v1alpha1.Fetch)
	spec.Bundles = a.op.Spec.Upgrade.Bundles
	_, late := splitByDone(a.op.Status.Steps[i])
	return a.runOnNodes(ctx, spec, late...)
}

func splitByDone(step v1alpha1.Step) (done, others []string) {
	for _, n := range step.Nodes {
		if n.State == v1alpha1.StateDone {
			done = append(done, n.Name)
		} else {
			others = append(others, n.Name)
		}
	}
	return done, others
}

func isUnfinishedFetch(step v1alpha1.Step) bool {
	return step.Action == v1alpha1.Fetch && hasUnfinishedNode(step)
}

func hasUnfinishedNode(step v1alpha1.Step) bool {
	isUnfinished := func(n v1alpha1.NodeProgress) bool { return n.State != v1alpha1.StateDone }
	return step.State == v1alpha1.StateDone && slices.ContainsFunc(step.Nodes, isUnfinished)
}

// catchUp finishes the last upgrade with bundles on the workers that were away: each fetches the bundle when it returns, and
// then the bundles are removed. It keeps its progress in that Operation's steps, and runs only while no step does.
func (o *Operator) catchUp(ctx context.Context, all []*v1alpha1.Operation) error {
	var op *v1alpha1.Operation
	for _, other := range all {
		if u := other.Spec.Upgrade; u != nil && len(u.Bundles) > 0 && !other.Spec.DryRun && len(other.Status.Steps) > 0 {
			op = other
		}
	}
	if op == nil || op.Status.Phase != v1alpha1.Succeeded {
		return nil
	}
	i := slices.IndexFunc(op.Status.Steps, func(step v1alpha1.Step) bool {
		return isUnfinishedFetch(step) || step.Action == v1alpha1.Tidy && hasUnfinishedNode(step)
	})
	if i < 0 {
		return nil
	}
	o.recheck.Reset(recheckSoon)
	before := op.Status
	op.Status.Steps = slices.Clone(before.Steps)
	if err := o.catchUpOnStep(ctx, op, &op.Status.Steps[i]); err != nil {
		return err
	}
	o.needsCleanup = o.needsCleanup || !hasUnfinishedNode(op.Status.Steps[i])
	return o.writeStatus(ctx, op, before)
}

// catchUpOnStep offers a step to the nodes that have not done it, and records their results. It repeats the step after a failure.
func (o *Operator) catchUpOnStep(ctx context.Context, op *v1alpha1.Operation, step *v1alpha1.Step) error {
	spec := v1alpha1.NodeStepSpec{
		ID: fmt.Sprintf("%s-late-%s-%d", op.UID, step.Action, step.Attempt), Action: step.Action, Operation: string(op.UID),
		Bundles: op.Spec.Upgrade.Bundles,
	}
	step.Nodes = slices.Clone(step.Nodes)
	for i, n := range step.Nodes {
		if n.State == v1alpha1.StateDone {
			continue
		}
		node, err := o.Client.CoreV1().Nodes().Get(ctx, n.Name, metav1.GetOptions{ResourceVersion: "0"})
		if kube.IgnoreNotFound(err) != nil {
			return err
		}
		switch answer := v1alpha1.StepResultOf(node); {
		case err != nil:
			step.Nodes[i] = v1alpha1.NodeProgress{Name: n.Name, State: v1alpha1.StateDone, Message: "it has left the cluster"}
		case answer.ID == spec.ID && answer.State == v1alpha1.StateDone:
			step.Nodes[i] = v1alpha1.NodeProgress{Name: n.Name, State: v1alpha1.StateDone, Message: "it has caught up"}
		case answer.ID == spec.ID && answer.State == v1alpha1.StateFailed:
			step.Nodes[i].Message = fmt.Sprintf("%.500s", v1alpha1.SafeMessage(answer.Message))
			step.Attempt = o.nextCatchUpAttempt(step.Attempt)
		default:
			if err := o.Operations.SetNodeStep(ctx, n.Name, spec); err != nil {
				return err
			}
		}
	}
	return nil
}

// nextCatchUpAttempt increases attempt at most once in catchUpRetry, since each write of a status brings the next sync at once.
func (o *Operator) nextCatchUpAttempt(attempt int) int {
	if time.Since(o.lastCatchUpRetry) < catchUpRetry {
		return attempt
	}
	o.lastCatchUpRetry = time.Now()
	return attempt + 1
}
