package operator

import (
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// tokenRereadTime is the minute after which Kubernetes' client libraries read a pod's token again, and a margin.
const tokenRereadTime = 65 * time.Second

// changeKeys runs a step that every control-plane node must be prepared for. It fails if a node has joined them since the plan.
func (a *stepAttempt) changeKeys(ctx context.Context, step v1alpha1.Step) error {
	if err := a.checkNoneJoined(ctx, nodesOf(step)); err != nil {
		return err
	}
	return a.runOnNodes(ctx, a.stepSpec(step.Action), nodesOf(step)...)
}

// renewTokens has the nodes renew their pods' tokens. That restarts a kubelet, whose probed pods are not Ready for a moment, so it
// takes a tenth of the nodes at a time. Unless the rotation is forced, it fails if a node is away.
func (a *stepAttempt) renewTokens(ctx context.Context) error {
	var all []string
	err := a.until(ctx, "the list of nodes", stepTimeout, func(ctx context.Context) error {
		nodes, err := a.listNodes(ctx, nil)
		maps.DeleteFunc(nodes, func(_ string, node *corev1.Node) bool { return node.Status.NodeInfo.KubeletVersion == "" })
		all = slices.Sorted(maps.Keys(nodes))
		return err
	})
	if err != nil {
		return err
	}
	done, _ := splitByDone(a.step)
	for wave := range slices.Chunk(all, max(1, len(all)/10)) {
		wave = slices.DeleteFunc(wave, func(name string) bool { return slices.Contains(done, name) })
		if err := a.runOnNodes(ctx, a.stepSpec(v1alpha1.RenewTokens), wave...); err != nil {
			return err
		}
	}
	var away []string
	for _, n := range a.step.Nodes { // only this attempt's goroutine writes them
		if n.State == v1alpha1.StateSkipped && n.Message == isAway && slices.Contains(all, n.Name) {
			away = append(away, n.Name)
		}
	}
	if len(away) > 0 && !a.op.Spec.RotateKeys.Force {
		return hint.Errorf("these nodes are away, and their pods would keep dead tokens: %s", ui.ShortList(away)).
			Fix("bring them back and retry, or skip this step and restart their kubelets when they return")
	}
	return nil
}
