package exemption

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
)

// renderedSets are bootlet's DaemonSets as the cluster's settings describe them, by name.
type renderedSets = map[string]*appsv1.DaemonSet

// listDaemonSets returns the DaemonSets that have the name of one of bootlet's.
// kube-proxy is among them, because an API server needs it to reach a webhook's Service.
func (c Client) listDaemonSets(ctx context.Context) ([]appsv1.DaemonSet, error) {
	list, err := c.core.AppsV1().DaemonSets(names.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	fixed := append(names.ControlPlane(), names.Controller, "kube-proxy")
	return slices.DeleteFunc(list.Items, func(set appsv1.DaemonSet) bool {
		return !slices.Contains(fixed, set.Name) && !names.IsKubelet(set.Name)
	}), nil
}

// ownDaemonSets returns the DaemonSets in live that are really bootlet's, because anyone who may create a DaemonSet can choose its
// name. Those are the rendered ones, and the pools whose pod is a copy of the kubelet DaemonSet's.
func ownDaemonSets(live []appsv1.DaemonSet, rendered renderedSets) []appsv1.DaemonSet {
	kubelet := slices.IndexFunc(live, func(set appsv1.DaemonSet) bool { return set.Name == names.Kubelet })
	return slices.DeleteFunc(slices.Clone(live), func(set appsv1.DaemonSet) bool {
		isPool := kubelet >= 0 && names.IsKubelet(set.Name) &&
			equality.Semantic.DeepEqual(poolIndependentSpec(set), poolIndependentSpec(live[kubelet]))
		return rendered[set.Name] == nil && !isPool
	})
}

// poolIndependentSpec returns a kubelet DaemonSet's pod spec without what differs between pools: nodes, version and flags.
func poolIndependentSpec(set appsv1.DaemonSet) *corev1.PodSpec {
	pod := set.Spec.Template.Spec.DeepCopy()
	pod.NodeSelector, pod.Affinity = nil, nil
	for i := range pod.Containers {
		pod.Containers[i].Env, pod.Containers[i].Args = nil, nil
	}
	return pod
}

// hasAllPods reports whether each of a DaemonSet's nodes has a pod of its present template, ready or not.
func hasAllPods(set appsv1.DaemonSet) bool {
	return set.Status.ObservedGeneration >= set.Generation && set.Status.UpdatedNumberScheduled >= set.Status.DesiredNumberScheduled
}

// dryRunErrors holds the results of two dry runs of a DaemonSet's pod: with its live template, and with the rendered one.
// Only a hook that refuses both blocks bootlet. A hook that refuses only a user's edit works as intended, and is not bypassed.
type dryRunErrors struct{ live, rendered error }

// refusedBy reports whether hook refused both pods.
func (r dryRunErrors) refusedBy(hook Hook) bool {
	return r.live != nil && r.rendered != nil && hook.isNamedInMessage(r.live) && hook.isNamedInMessage(r.rendered)
}

// maybeRefusedBy is refusedBy, but also counts a dry run that got no response from the API server.
func (r dryRunErrors) maybeRefusedBy(hook Hook) bool {
	mayBe := func(err error) bool { return err != nil && (hook.isNamedInMessage(err) || !kube.IsRefusal(err)) }
	return mayBe(r.live) && mayBe(r.rendered)
}

// dryRunBoth creates a DaemonSet's pod as a dry run and, if that fails, the pod of the rendered template too.
func (c Client) dryRunBoth(ctx context.Context, set appsv1.DaemonSet, rendered renderedSets, askHook string) (r dryRunErrors) {
	if r.live = c.dryRun(ctx, set, askHook); r.live == nil {
		return r
	}
	unedited := rendered[set.Name]
	if names.IsKubelet(set.Name) {
		unedited = rendered[names.Kubelet]
	}
	set.Spec.Template = unedited.Spec.Template
	r.rendered = c.dryRun(ctx, set, askHook)
	return r
}

// dryRun creates a DaemonSet's pod as its controller would, but stores nothing.
// The hook whose ID is askHook, if any, evaluates the pod in spite of its exemption.
func (c Client) dryRun(ctx context.Context, set appsv1.DaemonSet, askHook string) error {
	template := set.Spec.Template.DeepCopy()
	pod := &corev1.Pod{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
		GenerateName: set.Name + "-", Labels: template.Labels, Annotations: template.Annotations,
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(&set, appsv1.SchemeGroupVersion.WithKind("DaemonSet"))},
	}}
	if askHook != "" {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, askAnnotation, askHook)
	}
	_, err := c.asController.CoreV1().Pods(names.Namespace).Create(ctx, pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	return err
}
