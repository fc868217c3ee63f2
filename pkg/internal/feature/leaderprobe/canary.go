package leaderprobe

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
)

const (
	// The names are fixed, so that the next probe replaces what an interrupted probe has left.
	canaryDaemonSet = "controller-manager-canary"
	canaryPod       = "scheduler-canary"
	// noNodeLabel is a label that no node has, and that no node may give itself.
	noNodeLabel        = "node-restriction.kubernetes.io/bootlet-no-such-node"
	probedAtAnnotation = "bootlet.io/probed-at"
)

// testObject is a test object in the API, which only a working leader processes.
type testObject struct {
	// processed reports whether the leader has processed the object.
	processed func(context.Context) (bool, error)
	// remove, if set, deletes the object.
	remove func(context.Context)
}

// editDaemonSet creates or changes the canary DaemonSet. A working controller manager then updates its observed generation.
func (p Prober) editDaemonSet(ctx context.Context) (testObject, error) {
	labels := map[string]string{names.AppLabel: canaryDaemonSet}
	annotations := map[string]string{probedAtAnnotation: time.Now().UTC().Format(time.RFC3339Nano)}
	patch, err := json.Marshal(appsv1.DaemonSet{
		TypeMeta:   metav1.TypeMeta{APIVersion: "apps/v1", Kind: "DaemonSet"},
		ObjectMeta: metav1.ObjectMeta{Namespace: names.CanaryNamespace, Name: canaryDaemonSet},
		Spec: appsv1.DaemonSetSpec{
			Selector:             &metav1.LabelSelector{MatchLabels: labels},
			RevisionHistoryLimit: ptr.To[int32](0),
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels, Annotations: annotations},
				Spec:       p.unschedulablePod(),
			},
		},
	})
	if err != nil {
		return testObject{}, err
	}
	daemonSets := p.Client.AppsV1().DaemonSets(names.CanaryNamespace)
	options := metav1.PatchOptions{FieldManager: names.Controller, Force: ptr.To(true)}
	edited, err := daemonSets.Patch(ctx, canaryDaemonSet, types.ApplyPatchType, patch, options)
	if err != nil {
		return testObject{}, err
	}
	return testObject{processed: func(ctx context.Context) (bool, error) {
		current, err := daemonSets.Get(ctx, canaryDaemonSet, metav1.GetOptions{})
		return err == nil && current.Status.ObservedGeneration >= edited.Generation, err
	}}, nil
}

// createPod creates the canary pod. A working scheduler then marks it as unschedulable.
func (p Prober) createPod(ctx context.Context) (testObject, error) {
	pods := p.Client.CoreV1().Pods(names.CanaryNamespace)
	now := *metav1.NewDeleteOptions(0)
	if err := pods.Delete(ctx, canaryPod, now); err != nil && !apierrors.IsNotFound(err) {
		return testObject{}, err
	}
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: canaryPod}, Spec: p.unschedulablePod()}
	if _, err := pods.Create(ctx, pod, metav1.CreateOptions{}); err != nil {
		return testObject{}, err
	}
	return testObject{
		processed: func(ctx context.Context) (bool, error) {
			current, err := pods.Get(ctx, canaryPod, metav1.GetOptions{})
			isScheduled := func(condition corev1.PodCondition) bool { return condition.Type == corev1.PodScheduled }
			// A kubelet that rejects a pod drops its conditions.
			return err == nil && (current.Spec.NodeName != "" || slices.ContainsFunc(current.Status.Conditions, isScheduled)), err
		},
		remove: func(ctx context.Context) {
			ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
			defer cancel()
			if err := pods.Delete(ctx, canaryPod, now); err != nil {
				p.Log.Debug("the canary pod is left for the next probe", "error", err)
			}
		},
	}, nil
}

// unschedulablePod returns a pod spec that fits no node, and meets the restricted Pod Security standard.
func (p Prober) unschedulablePod() corev1.PodSpec {
	return corev1.PodSpec{
		NodeSelector:                 map[string]string{noNodeLabel: "true"},
		AutomountServiceAccountToken: ptr.To(false),
		Containers: []corev1.Container{{
			Name:  "pause",
			Image: p.PauseImage,
			SecurityContext: &corev1.SecurityContext{
				RunAsNonRoot:             ptr.To(true),
				AllowPrivilegeEscalation: ptr.To(false),
				Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
				SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
			},
		}},
	}
}
