package exemption

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
)

// renderedSets are bootlet's DaemonSets as the cluster's settings describe them, by name.
type renderedSets = map[string]*appsv1.DaemonSet

// daemonSets lists those that have the name of one of bootlet's. An API server needs kube-proxy to reach a webhook's Service.
func (c Client) daemonSets(ctx context.Context) ([]appsv1.DaemonSet, error) {
	list, err := c.core.AppsV1().DaemonSets(names.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	fixed := append(names.ControlPlane(), names.Controller, "kube-proxy")
	return slices.DeleteFunc(list.Items, func(set appsv1.DaemonSet) bool {
		return !slices.Contains(fixed, set.Name) && !names.IsKubelet(set.Name)
	}), nil
}

// ownSets leaves out the DaemonSets that only have the name of one of bootlet's, which whoever may create a DaemonSet can choose.
// A pool's is bootlet's if it is a copy of the kubelet's.
func ownSets(live []appsv1.DaemonSet, rendered renderedSets) []appsv1.DaemonSet {
	kubelet := slices.IndexFunc(live, func(set appsv1.DaemonSet) bool { return set.Name == names.Kubelet })
	return slices.DeleteFunc(slices.Clone(live), func(set appsv1.DaemonSet) bool {
		isPool := kubelet >= 0 && names.IsKubelet(set.Name) &&
			equality.Semantic.DeepEqual(sharedByPools(set), sharedByPools(live[kubelet]))
		return rendered[set.Name] == nil && !isPool
	})
}

// sharedByPools is a kubelet DaemonSet's pod without its nodes, version and flags.
func sharedByPools(set appsv1.DaemonSet) *corev1.PodSpec {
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

// refusal holds the API server's answers to a DaemonSet's pod, as it is and as the settings describe it. Only a hook
// that refuses both is in bootlet's way. One that refuses only an edit does its job, and an edit must not get around it.
type refusal struct{ live, rendered error }

func (r refusal) isBy(hook Hook) bool {
	return r.live != nil && r.rendered != nil && hook.namedIn(r.live) && hook.namedIn(r.rendered)
}

// mayBeBy also holds where the API server gave no answer.
func (r refusal) mayBeBy(hook Hook) bool {
	mayBe := func(err error) bool { return err != nil && (hook.namedIn(err) || !refused(err)) }
	return mayBe(r.live) && mayBe(r.rendered)
}

func (c Client) refusalOf(ctx context.Context, set appsv1.DaemonSet, rendered renderedSets, ask string) (r refusal) {
	if r.live = c.dryRun(ctx, set, ask); r.live == nil {
		return r
	}
	unedited := rendered[set.Name]
	if names.IsKubelet(set.Name) {
		unedited = rendered[names.Kubelet]
	}
	set.Spec.Template = unedited.Spec.Template
	r.rendered = c.dryRun(ctx, set, ask)
	return r
}

// dryRun asks for a DaemonSet's pod as its controller would, and stores nothing. The hook of the id ask, if any, is not exempt.
func (c Client) dryRun(ctx context.Context, set appsv1.DaemonSet, ask string) error {
	template := set.Spec.Template.DeepCopy()
	pod := &corev1.Pod{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
		GenerateName: set.Name + "-", Labels: template.Labels, Annotations: template.Annotations,
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(&set, appsv1.SchemeGroupVersion.WithKind("DaemonSet"))},
	}}
	if ask != "" {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, askAnnotation, ask)
	}
	_, err := c.asController.CoreV1().Pods(names.Namespace).Create(ctx, pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	return err
}
