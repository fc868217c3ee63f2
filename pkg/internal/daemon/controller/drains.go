package controller

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"strings"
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

// nodeDrain is a running or finished drain of one node, for one change and under one rule.
type nodeDrain struct {
	change string
	rule   drain.Rule
	cancel context.CancelFunc
	done   chan struct{}
	err    error
	// waitsFor says what last blocked the drain.
	waitsFor atomic.Pointer[string]
}

// syncDrain starts or stops a node's drain as its step requires. It records in step.Next that the drain has
// finished, has failed, or is waiting.
func (r *rolloutController) syncDrain(ctx context.Context, step *rollout.Step, timeout time.Duration) {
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

// startDrain drains a node in the background, and triggers a sync when the drain ends or its reason for waiting changes.
func (r *rolloutController) startDrain(ctx context.Context, step rollout.Step, timeout time.Duration) *nodeDrain {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	d := &nodeDrain{change: step.Next.Change, rule: step.Drain, cancel: cancel, done: make(chan struct{})}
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

// drainNode checks that a node can be drained, cordons it and evicts its pods. The check is repeated here
// because a change that was made with kubectl has not passed the check in bootlet's commands.
func (r *rolloutController) drainNode(ctx context.Context, name string, allow drain.Allow, note func(string)) error {
	if err := kube.CheckDrain(ctx, r.client, name, allow, note); err != nil {
		return err
	}
	if err := kube.Cordon(ctx, r.client, name, drain.Rollout, note); err != nil {
		return err
	}
	return kube.Drain(ctx, r.client, name, allow, note)
}

// endDrain cancels a node's drain, if it has one, and waits for it to end.
func (r *rolloutController) endDrain(node string) {
	if d := r.drains[node]; d != nil {
		d.cancel()
		<-d.done
		delete(r.drains, node)
	}
}

// syncCordonsAndLabels uncordons each node that the rollout has finished with, and drops stale marks of a removal. It also
// maintains the label that keeps the default kubelet DaemonSet off the nodes that run their pool's own.
func (r *rolloutController) syncCordonsAndLabels(ctx context.Context, objects rollout.Objects, steps []rollout.Step) error {
	byNode := make(map[string]rollout.Step, len(steps))
	for _, step := range steps {
		byNode[step.Name] = step
	}
	var problems []error
	for _, node := range objects.Nodes {
		step := byNode[node.Name]
		if !step.Busy() {
			r.endDrain(node.Name)
			if drain.AnnotatedHolder(node) == drain.Rollout {
				problems = append(problems, kube.Uncordon(ctx, r.client, node.Name, drain.Rollout))
			}
		}
		if drain.AnnotatedHolder(node) == drain.Removal && !node.Spec.Unschedulable {
			problems = append(problems, kube.DropStaleMark(ctx, r.client, node.Name))
		}
		own := names.PoolPrefix + node.Labels[names.PoolLabel]
		_, labelled := node.Labels[names.PoolKubeletLabel]
		switch hasOwn := r.sets.Get(names.Namespace+"/"+own) != nil; {
		case labelled && !hasOwn:
			problems = append(problems, kube.UnlabelNode(ctx, r.client, node.Name, names.PoolKubeletLabel))
		case !labelled && hasOwn && step.DaemonSet == own && step.State == rollout.StateDone:
			problems = append(problems, kube.LabelNode(ctx, r.client, node.Name, map[string]string{names.PoolKubeletLabel: "true"}))
		}
	}
	return errors.Join(problems...)
}

// overrideTTL is how long drain overrides are kept while no node needs them. It covers the time between a command's
// override and its change, and the time that a DaemonSet takes to give the next node its pod.
const overrideTTL = 2 * time.Minute

// idleOverrides records drain overrides that no node needs, and since when.
type idleOverrides struct {
	rules map[string]drain.Rule
	since time.Time
}

// expireOverrides deletes the drain overrides once the rollout is over, or they would also cover a node that joins a pool later.
func (r *rolloutController) expireOverrides(ctx context.Context, rules map[string]drain.Rule, steps []rollout.Step) error {
	for _, step := range steps {
		if step.State != rollout.StateDone && step.State != rollout.StateAway {
			rules = nil
		}
	}
	if !maps.Equal(rules, r.idle.rules) {
		r.idle = idleOverrides{rules: rules, since: time.Now()}
		time.AfterFunc(overrideTTL, r.due.Raise)
	}
	settings := r.configMaps.Get(names.Namespace + "/" + names.RolloutConfigMap)
	if len(rules) == 0 || time.Since(r.idle.since) < overrideTTL || settings == nil {
		return nil
	}
	// The test operation fails the patch if a command has written a new override meanwhile.
	path := "/metadata/annotations/" + strings.ReplaceAll(names.DrainOverridesAnnotation, "/", "~1")
	patch, err := json.Marshal([]map[string]string{
		{"op": "test", "path": path, "value": settings.Annotations[names.DrainOverridesAnnotation]}, {"op": "remove", "path": path},
	})
	if err != nil {
		return err
	}
	r.idle = idleOverrides{}
	_, err = kube.WithRequestTimeout(ctx, func(ctx context.Context) (*corev1.ConfigMap, error) {
		return r.client.CoreV1().ConfigMaps(names.Namespace).Patch(ctx, settings.Name, types.JSONPatchType, patch, metav1.PatchOptions{})
	})
	return err
}
