package controller

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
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

// serverVersionTTL is how long the API server's version is cached.
const serverVersionTTL = 10 * time.Second

// rolloutController carries out rollout.Plan. Its lasting state is in the annotations of pods and Nodes, so a
// new leader continues from there.
type rolloutController struct {
	*controller
	due        wait.Trigger
	running    *sync.WaitGroup
	nodes      kube.Cache[*corev1.Node]
	pods       kube.Cache[*corev1.Pod]
	sets       kube.Cache[*appsv1.DaemonSet]
	configMaps kube.Cache[*corev1.ConfigMap]

	version   string
	versionAt time.Time
	// written holds each pod's annotation as this controller last set it, which its watch may not show yet.
	written map[types.UID]string
	drains  map[string]*nodeDrain
	idle    idleOverrides
}

// runRollouts paces the rollouts of kubelets and their configs until ctx ends.
func (c *controller) runRollouts(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	r := &rolloutController{
		controller: c, due: wait.NewTrigger(), running: &running, written: map[types.UID]string{}, drains: map[string]*nodeDrain{},
	}
	r.startWatches(ctx)
	c.reconcile(ctx, "pace the kubelet's rollout", r.due, r.sync,
		r.nodes.HasSynced, r.pods.HasSynced, r.sets.HasSynced, r.configMaps.HasSynced)
}

// sync plans the rollout once, and applies the plan: it drains nodes, writes permits, and lifts cordons.
func (r *rolloutController) sync(ctx context.Context) error {
	if time.Since(r.versionAt) > serverVersionTTL {
		version, err := kube.WithRequestTimeout(ctx, func(ctx context.Context) (string, error) { return kube.ServerVersion(ctx, r.client) })
		if err != nil {
			return err
		}
		r.version, r.versionAt = version, time.Now()
	}
	began := time.Now()
	objects := r.cachedObjects()
	cluster := rollout.Observe(objects)
	steps := rollout.Plan(cluster)
	// A sync reads every node, and every node triggers syncs. The pause limits their share of the CPU.
	rest := 4 * time.Since(began)
	defer time.Sleep(rest)

	// Permits are withdrawn before new ones are given, so that an error midway cannot leave too many nodes with a permit.
	for _, giving := range []bool{false, true} {
		for i := range steps {
			if step := &steps[i]; step.Busy() == giving {
				r.syncDrain(ctx, step, cluster.Settings.DrainTimeout)
				if err := r.writePermit(ctx, *step); err != nil {
					return err
				}
			}
		}
	}
	return errors.Join(r.syncCordonsAndLabels(ctx, objects, steps), r.expireOverrides(ctx, cluster.Settings.Overrides, steps))
}

// cachedObjects returns the objects from the caches, with the permits that this controller has written and the watch does not show yet.
func (r *rolloutController) cachedObjects() rollout.Objects {
	objects := rollout.Objects{
		Nodes: r.nodes.List(), Pods: r.pods.List(), ServerVersion: r.version, Now: time.Now(),
		DaemonSets: r.sets.List(), ConfigMaps: r.configMaps.List(),
	}
	unseen := map[types.UID]string{}
	for i, pod := range objects.Pods {
		if permit, ok := r.written[pod.UID]; ok && permit != pod.Annotations[names.PermitAnnotation] {
			ahead := *pod
			ahead.Annotations = maps.Clone(pod.Annotations)
			metav1.SetMetaDataAnnotation(&ahead.ObjectMeta, names.PermitAnnotation, permit)
			objects.Pods[i], unseen[pod.UID] = &ahead, permit
		}
	}
	r.written = unseen
	return objects
}

// writePermit writes step.Next to the annotation of the node's kubelet pod, if it has changed.
func (r *rolloutController) writePermit(ctx context.Context, step rollout.Step) error {
	advanced := step.Next.Change != step.Permit.Change || step.Next.Stage != step.Permit.Stage
	if !advanced && step.Next.Blocked == step.Permit.Blocked && step.Next.DrainWaitsFor == step.Permit.DrainWaitsFor {
		return nil
	}
	permit, err := json.Marshal(step.Next)
	if err != nil {
		return err
	}
	pod := step.Pod
	annotations := map[string]string{names.PermitAnnotation: string(permit)}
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
	r.written[pod.UID] = string(permit)
	if advanced && step.Next.Stage != rollout.Proposed {
		r.Log.Info("the rollout reached a node",
			"node", step.Name, "stage", step.Next.Stage, "change", step.Next.Change, "version", step.Progress.Version)
	}
	return nil
}
