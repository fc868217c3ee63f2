package controller

import (
	"context"
	"errors"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bootlet/bootlet/pkg/internal/drain"
	"github.com/bootlet/bootlet/pkg/internal/names"
	"github.com/bootlet/bootlet/pkg/internal/rollout"
)

// draining is one node's drain, for one change.
type draining struct {
	change string
	cancel context.CancelFunc
	done   chan struct{}
	err    error
}

// followDrain starts the drain that a step asks for, and moves its Order on once that has ended.
func (r *rollouts) followDrain(ctx context.Context, step *rollout.Step, timeout time.Duration) {
	d := r.drains[step.Name]
	if step.State != rollout.StateDraining || d != nil && d.change != step.Next.Change {
		r.endDrain(step.Name)
		d = nil
	}
	if step.State != rollout.StateDraining {
		return
	}
	if d == nil {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		d := &draining{change: step.Next.Change, cancel: cancel, done: make(chan struct{})}
		r.drains[step.Name] = d
		name := step.Name
		r.running.Go(func() {
			defer r.due.Raise()
			defer close(d.done)
			if d.err = drain.Cordon(ctx, r.client, name, rollout.Cordoner, nil); d.err == nil {
				d.err = drain.Evict(ctx, r.client, name, nil)
			}
		})
		return
	}
	select {
	case <-d.done:
		if step.Next.Stage = rollout.Permitted; d.err != nil {
			step.Next.Stage, step.Next.Blocked = rollout.Proposed, d.err.Error()
		}
	default:
	}
}

func (r *rollouts) endDrain(node string) {
	if d := r.drains[node]; d != nil {
		d.cancel()
		<-d.done
		delete(r.drains, node)
	}
}

// tendNodes lifts the cordon of each node whose turn is over, and keeps the kubelet DaemonSet off those that run their pool's.
func (r *rollouts) tendNodes(ctx context.Context, objects rollout.Objects, steps []rollout.Step) error {
	byNode := make(map[string]rollout.Step, len(steps))
	for _, step := range steps {
		byNode[step.Name] = step
	}
	var problems []error
	for _, node := range objects.Nodes {
		step := byNode[node.Name]
		if !step.Busy() {
			r.endDrain(node.Name)
			if node.Annotations[names.CordonAnnotation] == rollout.Cordoner {
				problems = append(problems, drain.Uncordon(ctx, r.client, node.Name, rollout.Cordoner))
			}
		}
		own := names.PoolPrefix + node.Labels[names.PoolLabel]
		_, labelled := node.Labels[names.PoolKubeletLabel]
		switch hasOwn := find[*appsv1.DaemonSet](r.sets, names.Namespace+"/"+own) != nil; {
		case labelled && !hasOwn:
			problems = append(problems, r.labelPoolKubelet(ctx, node.Name, "null"))
		case !labelled && hasOwn && step.Set == own && step.State == rollout.StateDone:
			problems = append(problems, r.labelPoolKubelet(ctx, node.Name, `"true"`))
		}
	}
	return errors.Join(problems...)
}

func (r *rollouts) labelPoolKubelet(ctx context.Context, node, jsonValue string) error {
	patch := fmt.Appendf(nil, `{"metadata":{"labels":{%q:%s}}}`, names.PoolKubeletLabel, jsonValue)
	_, err := bounded(ctx, func(ctx context.Context) (*corev1.Node, error) {
		return r.client.CoreV1().Nodes().Patch(ctx, node, types.MergePatchType, patch, metav1.PatchOptions{})
	})
	return err
}
