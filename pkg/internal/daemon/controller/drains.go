package controller

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/bootlet/bootlet/pkg/internal/api/drain"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
)

// draining is one node's drain, for one change and under one rule.
type draining struct {
	change string
	rule   drain.Rule
	cancel context.CancelFunc
	done   chan struct{}
	err    error
	// waitsFor is what last held it up.
	waitsFor atomic.Pointer[string]
}

// followDrain starts the drain that a step asks for, and moves its Order on once that has ended.
func (r *rollouts) followDrain(ctx context.Context, step *rollout.Step, timeout time.Duration) {
	step.Next.DrainWaitsFor = ""
	d := r.drains[step.Name]
	if step.State != rollout.StateDraining || d != nil && (d.change != step.Next.Change || d.rule != step.Drain) {
		r.endDrain(step.Name)
		d = nil
	}
	if step.State != rollout.StateDraining {
		return
	}
	if d == nil {
		r.drains[step.Name] = r.startDrain(ctx, *step, timeout)
		return
	}
	select {
	case <-d.done:
		step.Next.Stage = rollout.Permitted
		if d.err != nil {
			step.Next.Stage = rollout.Proposed
			step.Next.Blocked, step.Next.BlockedUnder = d.err.Error(), d.rule
		}
	default:
		step.Next.DrainWaitsFor = ptr.Deref(d.waitsFor.Load(), "")
	}
}

func (r *rollouts) startDrain(ctx context.Context, step rollout.Step, timeout time.Duration) *draining {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	d := &draining{change: step.Next.Change, rule: step.Drain, cancel: cancel, done: make(chan struct{})}
	r.running.Go(func() {
		defer r.due.Raise()
		defer close(d.done)
		d.err = r.drainNode(ctx, step.Name, d.rule.Allow, func(text string) {
			if ptr.Deref(d.waitsFor.Swap(&text), "") != text {
				r.due.Raise()
			}
		})
	})
	return d
}

// drainNode refuses before it cordons, since a change that was made with kubectl has passed no command's check.
func (r *rollouts) drainNode(ctx context.Context, name string, allow drain.Allow, note func(string)) error {
	if err := kube.CheckDrain(ctx, r.client, name, allow, note); err != nil {
		return err
	}
	if err := kube.Cordon(ctx, r.client, name, drain.Rollout, note); err != nil {
		return err
	}
	return kube.Drain(ctx, r.client, name, allow, note)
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
			if drain.MarkOf(node) == drain.Rollout {
				problems = append(problems, kube.Uncordon(ctx, r.client, node.Name, drain.Rollout))
			}
		}
		if drain.MarkOf(node) == drain.Removal && !node.Spec.Unschedulable {
			problems = append(problems, kube.DropStaleMark(ctx, r.client, node.Name))
		}
		own := names.PoolPrefix + node.Labels[names.PoolLabel]
		_, labelled := node.Labels[names.PoolKubeletLabel]
		switch hasOwn := r.sets.get(names.Namespace+"/"+own) != nil; {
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
	_, err := kube.WithRequestTimeout(ctx, func(ctx context.Context) (*corev1.Node, error) {
		return r.client.CoreV1().Nodes().Patch(ctx, node, types.MergePatchType, patch, metav1.PatchOptions{})
	})
	return err
}
