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
)

// ordersAtOnce keeps a large cluster's downloads and certificate requests from coming all together.
const ordersAtOnce = 20

// order is the plain Order of an action, with what the Operation has learned.
func (a *attempt) order(action v1alpha1.Action) v1alpha1.NodeStepSpec {
	order := v1alpha1.NodeStepSpec{ID: a.id + "-" + string(action), Action: action, Operation: string(a.op.UID), CA: a.op.Status.CA}
	if bootlet := a.op.Spec.Bootlet; bootlet != nil {
		order.Builds = bootlet.Builds
	}
	return order
}

// ask has nodes carry out an order, and returns when each has, has failed, or is a worker that is away.
func (a *attempt) ask(ctx context.Context, order v1alpha1.NodeStepSpec, nodes ...string) error {
	given := map[string]bool{}
	over := map[string]v1alpha1.NodeProgress{}
	patience := stepPatience * time.Duration(1+len(nodes)/ordersAtOnce)
	err := a.until(ctx, "the nodes", patience, func(ctx context.Context) error {
		objects, err := a.nodes(ctx, nodes)
		if err != nil {
			return err
		}
		var busy []string
		for _, name := range nodes {
			if _, done := over[name]; done {
				continue
			}
			progress := a.hear(name, objects[name], order)
			if progress.State != v1alpha1.StateRunning {
				over[name] = progress
				a.setProgress(progress)
				continue
			}
			busy = append(busy, name)
			if len(busy) > ordersAtOnce {
				continue
			}
			if !given[name] {
				if err := a.Operations.Give(ctx, name, order); err != nil {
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

// hear reads a node's answer. Only a control-plane node's word counts for other nodes.
func (a *attempt) hear(name string, object *corev1.Node, order v1alpha1.NodeStepSpec) v1alpha1.NodeProgress {
	if object == nil {
		return v1alpha1.NodeProgress{Name: name, State: v1alpha1.StateSkipped, Message: "it has left the cluster"}
	}
	answer, controlPlane := v1alpha1.AnswerOf(object), names.IsControlPlane(object.Labels)
	switch answered := answer.ID == order.ID; {
	case answered && answer.State == v1alpha1.StateDone:
		if controlPlane {
			a.update(func() { a.learn(answer.Learned) })
		}
	case answered && answer.State == v1alpha1.StateFailed:
	// A worker that went silent over its order may have been harmed by it, and holds the others up.
	case !answered && !controlPlane && rollout.IsAway(object) && order.Action != v1alpha1.RebootNode:
		return v1alpha1.NodeProgress{Name: name, State: v1alpha1.StateSkipped, Message: "it is away"}
	default:
		return v1alpha1.NodeProgress{Name: name, State: v1alpha1.StateRunning}
	}
	return v1alpha1.NodeProgress{Name: name, State: answer.State, Message: fmt.Sprintf("%.500s", v1alpha1.Brief(answer.Message))}
}

func (a *attempt) learn(news v1alpha1.Learned) {
	a.learned.CA = cmp.Or(a.learned.CA, news.CA)
	for _, kubelet := range news.Kubelets {
		if !slices.ContainsFunc(a.learned.Kubelets, func(known v1alpha1.Binary) bool {
			return known.Version == kubelet.Version && known.Arch == kubelet.Arch
		}) {
			a.learned.Kubelets = append(slices.Clone(a.learned.Kubelets), kubelet)
		}
	}
}

func (a *attempt) setProgress(progress v1alpha1.NodeProgress) {
	i := slices.IndexFunc(a.step.Nodes, func(n v1alpha1.NodeProgress) bool { return n.Name == progress.Name })
	if i < 0 {
		a.update(func() { a.step.Nodes = append(a.step.Nodes, progress) })
	} else if a.step.Nodes[i] != progress {
		a.update(func() { a.step.Nodes[i] = progress })
	}
}

// nodes reads the named Nodes that exist, or with no name all.
func (a *attempt) nodes(ctx context.Context, wanted []string) (map[string]*corev1.Node, error) {
	var options metav1.ListOptions
	if len(wanted) == 1 {
		options.FieldSelector = kube.Named(wanted[0]).String()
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

// checkPatience lets a node that has just been disturbed settle.
const checkPatience = time.Minute

// check asks only for what an Operation needs, so that one may mend a rollout that an earlier one left stuck.
func (a *attempt) check(ctx context.Context, step v1alpha1.Step) error {
	if err := a.awaitServing(ctx, checkPatience, nodesOf(step)...); err != nil {
		return err
	}
	return a.ask(ctx, a.order(v1alpha1.Check), nodesOf(step)...)
}

// awaitServing waits until the nodes are Ready, and serve their part of the control plane.
func (a *attempt) awaitServing(ctx context.Context, patience time.Duration, nodes ...string) error {
	return a.until(ctx, "the nodes to serve", patience, func(ctx context.Context) error {
		objects, err := a.nodes(ctx, nodes)
		problems := []error{err}
		for _, name := range nodes {
			object := objects[name]
			if object == nil {
				continue
			}
			if ready, why := kubeobject.NodeReady(object); ready != corev1.ConditionTrue {
				problems = append(problems, fmt.Errorf("node %s is not Ready: %s", name, why))
			}
			if a.Adopted || !names.IsControlPlane(object.Labels) {
				continue
			}
			for _, component := range names.ControlPlane() {
				if report.Of(object).Checkpoint(component).ServedBy == report.ByNobody {
					problems = append(problems, fmt.Errorf("%s is down on node %s", component, name))
				}
			}
		}
		return errors.Join(problems...)
	})
}
