package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/kubeobject"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// maxBusyNodes limits how many nodes work on a step at once, which spreads out downloads and certificate requests.
const maxBusyNodes = 20

// isAway is the message of a worker that a step has skipped for that reason.
const isAway = "it is away"

// stepSpec returns the NodeStep spec for an action, with the Operation's new CA, new key and bootlet builds.
func (a *stepAttempt) stepSpec(action v1alpha1.Action) v1alpha1.NodeStepSpec {
	spec := v1alpha1.NodeStepSpec{ID: a.id + "-" + string(action), Action: action, Operation: string(a.op.UID)}
	spec.CA, spec.KeyID = a.op.Status.CA, a.op.Status.KeyID
	if bootlet := a.op.Spec.Bootlet; bootlet != nil {
		spec.Builds = bootlet.Builds
	}
	return spec
}

// runOnNodes gives each node a NodeStep, and waits until each has finished, has failed, or is a worker that is away.
func (a *stepAttempt) runOnNodes(ctx context.Context, spec v1alpha1.NodeStepSpec, nodes ...string) error {
	given := map[string]bool{}
	over := map[string]v1alpha1.NodeProgress{}
	timeout := stepTimeout * time.Duration(1+len(nodes)/maxBusyNodes)
	err := a.until(ctx, "the nodes", timeout, func(ctx context.Context) error {
		objects, err := a.listNodes(ctx, nodes)
		if err != nil {
			return err
		}
		var busy []string
		for _, name := range nodes {
			if _, done := over[name]; done {
				continue
			}
			progress := a.readProgress(name, objects[name], spec)
			if progress.State != v1alpha1.StateRunning {
				over[name] = progress
				a.setProgress(progress)
				continue
			}
			busy = append(busy, name)
			if len(busy) > maxBusyNodes {
				continue
			}
			if !given[name] {
				if err := a.Operations.SetNodeStep(ctx, name, spec); err != nil {
					return err
				}
				given[name] = true
			}
			a.setProgress(progress)
		}
		if len(busy) > 0 {
			return fmt.Errorf("waiting for %s", strings.Join(busy[:min(len(busy), 5)], ", "))
		}
		return nil
	})
	problems := []error{err}
	for _, name := range nodes {
		if over[name].State == v1alpha1.StateFailed {
			problems = append(problems, fmt.Errorf("node %s: %s", name, over[name].Message))
		}
	}
	return errors.Join(problems...)
}

// readProgress returns a node's progress on a NodeStep, from its Node. Checksums and CAs in a result are
// accepted only from a control-plane node, since other nodes will trust them.
func (a *stepAttempt) readProgress(name string, object *corev1.Node, spec v1alpha1.NodeStepSpec) v1alpha1.NodeProgress {
	if object == nil {
		return v1alpha1.NodeProgress{Name: name, State: v1alpha1.StateSkipped, Message: "it has left the cluster"}
	}
	answer, controlPlane := v1alpha1.StepResultOf(object), names.IsControlPlane(object.Labels)
	switch answered := answer.ID == spec.ID; {
	case answered && answer.State == v1alpha1.StateDone:
		if controlPlane {
			a.update(func() { a.addLearned(answer.StepOutputs) })
		}
	case answered && answer.State == v1alpha1.StateFailed:
	// A worker that is away is skipped only if it never began the step. Otherwise the step may have harmed it, so the Operation waits.
	case !answered && !controlPlane && rollout.IsAway(object) && spec.Action != v1alpha1.RebootNode:
		return v1alpha1.NodeProgress{Name: name, State: v1alpha1.StateSkipped, Message: isAway}
	default:
		return v1alpha1.NodeProgress{Name: name, State: v1alpha1.StateRunning}
	}
	return v1alpha1.NodeProgress{Name: name, State: answer.State, Message: fmt.Sprintf("%.500s", v1alpha1.SafeMessage(answer.Message))}
}

// addLearned records the CA, the key and the kubelet checksums that are not known yet.
func (a *stepAttempt) addLearned(learned v1alpha1.StepOutputs) {
	a.learned.CA, a.learned.KeyID = cmp.Or(a.learned.CA, learned.CA), cmp.Or(a.learned.KeyID, learned.KeyID)
	for _, kubelet := range learned.Kubelets {
		if !slices.ContainsFunc(a.learned.Kubelets, func(known v1alpha1.Binary) bool {
			return known.Version == kubelet.Version && known.Arch == kubelet.Arch
		}) {
			a.learned.Kubelets = append(slices.Clone(a.learned.Kubelets), kubelet)
		}
	}
}

// setProgress records a node's progress in the step.
func (a *stepAttempt) setProgress(progress v1alpha1.NodeProgress) {
	i := slices.IndexFunc(a.step.Nodes, func(n v1alpha1.NodeProgress) bool { return n.Name == progress.Name })
	if i < 0 {
		a.update(func() { a.step.Nodes = append(a.step.Nodes, progress) })
	} else if a.step.Nodes[i] != progress {
		a.update(func() { a.step.Nodes[i] = progress })
	}
}

// listNodes returns Nodes by name. It reads only the wanted Node if there is exactly one, and otherwise all.
func (a *stepAttempt) listNodes(ctx context.Context, wanted []string) (map[string]*corev1.Node, error) {
	var options metav1.ListOptions
	if len(wanted) == 1 {
		options.FieldSelector = kube.ByName(wanted[0])
	}
	list, err := a.Client.CoreV1().Nodes().List(ctx, options)
	if err != nil {
		return nil, err
	}
	byName := map[string]*corev1.Node{}
	for i, n := range list.Items {
		byName[n.Name] = &list.Items[i]
	}
	return byName, nil
}

// servingTimeout is how long the first check waits for a node that has just been disturbed.
const servingTimeout = time.Minute

// checkNodes checks that the step's nodes serve and their etcd is healthy. It requires no more than that, so
// that an Operation can repair a rollout that an earlier one left stuck.
func (a *stepAttempt) checkNodes(ctx context.Context, step v1alpha1.Step) error {
	if err := a.waitForServing(ctx, servingTimeout, nodesOf(step)...); err != nil {
		return err
	}
	return a.runOnNodes(ctx, a.stepSpec(v1alpha1.Check), nodesOf(step)...)
}

// waitForServing waits until the nodes are Ready, and serve their part of the control plane.
func (a *stepAttempt) waitForServing(ctx context.Context, timeout time.Duration, nodes ...string) error {
	// Such an Operation may be the one that brings a pod network.
	appliesSettings := slices.ContainsFunc(a.op.Status.Steps, func(s v1alpha1.Step) bool { return s.Action == v1alpha1.ApplySettings })
	return a.until(ctx, "the nodes to serve", timeout, func(ctx context.Context) error {
		objects, err := a.listNodes(ctx, nodes)
		problems := []error{err}
		for _, name := range nodes {
			object := objects[name]
			if object == nil {
				continue
			}
			ready, why := kubeobject.NodeReady(object)
			if ready != corev1.ConditionTrue && (!appliesSettings || !strings.HasPrefix(why, "container runtime network not ready")) {
				problems = append(problems, fmt.Errorf("node %s is not Ready: %s", name, why))
			}
			if a.Adopted || !names.IsControlPlane(object.Labels) {
				continue
			}
			for _, component := range names.ControlPlane() {
				if report.FromAnnotation(object).Checkpoint(component).ServedBy == report.ByNobody {
					problems = append(problems, fmt.Errorf("%s is down on node %s", component, name))
				}
			}
		}
		return errors.Join(problems...)
	})
}

// checkNoneJoined fails if the control plane has a node that the plan does not know, and that its steps would therefore leave out.
func (a *stepAttempt) checkNoneJoined(ctx context.Context, planned []string) error {
	return a.until(ctx, "the control-plane nodes", stepTimeout, func(ctx context.Context) error {
		nodes, err := a.listNodes(ctx, nil)
		for name, node := range nodes {
			if names.IsControlPlane(node.Labels) && node.Status.NodeInfo.KubeletVersion != "" && !slices.Contains(planned, name) {
				return wait.Permanent(hint.Errorf("node %s has joined the control plane since the plan was made", name).
					Fix("abort this Operation, and run its command again"))
			}
		}
		return err
	})
}
