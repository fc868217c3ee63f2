package controller

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// versionLife is how long the API server's version is taken for known.
const versionLife = 10 * time.Second

// rollouts carries out rollout.Plan. All that it must remember is on the pods and Nodes.
type rollouts struct {
	*controller
	due        wait.Trigger
	running    *sync.WaitGroup
	nodes      watchCache[*corev1.Node]
	pods       watchCache[*corev1.Pod]
	sets       watchCache[*appsv1.DaemonSet]
	configMaps watchCache[*corev1.ConfigMap]

	version   string
	versionAt time.Time
	// written holds each pod's annotation as this controller last set it, which its watch may not show yet.
	written map[types.UID]string
	drains  map[string]*draining
	idle    idleOverrides
}

// paceRollouts works until ctx ends.
func (c *controller) paceRollouts(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	r := &rollouts{controller: c, due: wait.NewTrigger(), running: &running, written: map[types.UID]string{}, drains: map[string]*draining{}}
	r.watch(ctx)
	c.reconcile(ctx, "pace the kubelet's rollout", r.due, r.pass,
		r.nodes.hasSynced, r.pods.hasSynced, r.sets.hasSynced, r.configMaps.hasSynced)
}

func (r *rollouts) pass(ctx context.Context) error {
	if time.Since(r.versionAt) > versionLife {
		version, err := kube.WithRequestTimeout(ctx, func(ctx context.Context) (string, error) { return kube.ServerVersion(ctx, r.client) })
		if err != nil {
			return err
		}
		r.version, r.versionAt = version, time.Now()
	}
	began := time.Now()
	objects := r.objects()
	cluster := rollout.Observe(objects)
	steps := rollout.Plan(cluster)
	// A pass looks at every node, and every node causes passes. Resting keeps their cost a fixed share of the time.
	rest := 4 * time.Since(began)
	defer time.Sleep(rest)

	// Turns are taken back before any is given, so that none is held twice after an error.
	for _, giving := range []bool{false, true} {
		for i := range steps {
			if step := &steps[i]; step.Busy() == giving {
				r.followDrain(ctx, step, cluster.Settings.DrainTimeout)
				if err := r.writeOrder(ctx, *step); err != nil {
					return err
				}
			}
		}
	}
	return errors.Join(r.tendNodes(ctx, objects, steps), r.expireOverrides(ctx, cluster.Settings.Overrides, steps))
}

func (r *rollouts) objects() rollout.Objects {
	objects := rollout.Objects{
		Nodes: r.nodes.list(), Pods: r.pods.list(), ServerVersion: r.version, Now: time.Now(),
		DaemonSets: r.sets.list(), ConfigMaps: r.configMaps.list(),
	}
	unseen := map[types.UID]string{}
	for i, pod := range objects.Pods {
		if order, ok := r.written[pod.UID]; ok && order != pod.Annotations[names.PermitAnnotation] {
			ahead := *pod
			ahead.Annotations = map[string]string{names.PermitAnnotation: order}
			objects.Pods[i], unseen[pod.UID] = &ahead, order
		}
	}
	r.written = unseen
	return objects
}

func (r *rollouts) writeOrder(ctx context.Context, step rollout.Step) error {
	advanced := step.Next.Change != step.Order.Change || step.Next.Stage != step.Order.Stage
	if !advanced && step.Next.Blocked == step.Order.Blocked && step.Next.DrainWaitsFor == step.Order.DrainWaitsFor {
		return nil
	}
	order, err := json.Marshal(step.Next)
	if err != nil {
		return err
	}
	pod := step.Pod
	annotations := map[string]string{names.PermitAnnotation: string(order)}
	patch, err := json.Marshal(applycorev1.Pod(pod.Name, pod.Namespace).WithUID(pod.UID).WithAnnotations(annotations))
	if err != nil {
		return err
	}
	_, err = kube.WithRequestTimeout(ctx, func(ctx context.Context) (*corev1.Pod, error) {
		return r.client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	})
	if apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("pod %s: %w", pod.Name, err)
	}
	r.written[pod.UID] = string(order)
	if advanced && step.Next.Stage != rollout.Proposed {
		r.Log.Info("the rollout reached a node",
			"node", step.Name, "stage", step.Next.Stage, "change", step.Next.Change, "version", step.Progress.Version)
	}
	return nil
}
