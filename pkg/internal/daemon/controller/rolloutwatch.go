package controller

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/kubeobject"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
)

// startWatches starts the caches. They hold only the fields that a plan reads, so that an update of other fields triggers no sync.
func (r *rolloutController) startWatches(ctx context.Context) {
	daemonSets := kube.Query{Client: r.client.AppsV1().RESTClient(), Resource: "daemonsets", Namespace: names.Namespace}
	r.nodes = kube.WatchTrimmed(ctx, r.coreQuery("nodes", ""), &corev1.Node{}, trimNode, r.due.Raise)
	r.pods = kube.WatchTrimmed(ctx, r.coreQuery("pods", names.Namespace), &corev1.Pod{}, trimPod, r.due.Raise)
	r.configMaps = kube.WatchTrimmed(ctx, r.coreQuery("configmaps", names.Namespace), &corev1.ConfigMap{}, trimConfigMap, r.due.Raise)
	r.sets = kube.WatchTrimmed(ctx, daemonSets, &appsv1.DaemonSet{}, trimDaemonSet, r.due.Raise)
}

func trimConfigMap(m *corev1.ConfigMap) *corev1.ConfigMap {
	trimmed := &corev1.ConfigMap{ObjectMeta: identityOf(m.ObjectMeta)}
	if m.Name == names.RolloutConfigMap || rollout.IsLayer(m.Name) {
		trimmed.Data, trimmed.BinaryData = m.Data, m.BinaryData
		trimmed.Annotations = selectKeys(m.Annotations, names.DrainOverridesAnnotation, names.ExpectedFailuresAnnotation)
	}
	return trimmed
}

func trimDaemonSet(set *appsv1.DaemonSet) *appsv1.DaemonSet {
	trimmed := &appsv1.DaemonSet{ObjectMeta: identityOf(set.ObjectMeta)}
	trimmed.Spec.UpdateStrategy = set.Spec.UpdateStrategy
	trimmed.Status.DesiredNumberScheduled = set.Status.DesiredNumberScheduled
	if names.IsKubelet(set.Name) {
		trimmed.Spec.Template.Spec.Containers = set.Spec.Template.Spec.Containers
	}
	return trimmed
}

// selectKeys returns the entries of values that have one of these keys.
func selectKeys(values map[string]string, keys ...string) map[string]string {
	kept := map[string]string{}
	for _, key := range keys {
		if value, ok := values[key]; ok {
			kept[key] = value
		}
	}
	return kept
}

// trimNode returns a Node with only the fields that a rollout's plan reads.
func trimNode(node *corev1.Node) *corev1.Node {
	ready, _ := kubeobject.NodeReady(node)
	if rollout.IsAway(node) {
		ready = corev1.ConditionUnknown
	}
	trimmed := &corev1.Node{
		ObjectMeta: identityOf(node.ObjectMeta), Spec: corev1.NodeSpec{Unschedulable: node.Spec.Unschedulable, Taints: node.Spec.Taints},
		Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready}}},
	}
	trimmed.Status.NodeInfo.KubeletVersion = node.Status.NodeInfo.KubeletVersion
	trimmed.Labels = selectKeys(node.Labels, names.ControlPlaneLabel, names.PoolLabel, names.PoolKubeletLabel)
	trimmed.Annotations = selectKeys(node.Annotations, names.RolloutAnnotation, names.CordonAnnotation, names.DrainAnnotation)
	return trimmed
}

// trimPod keeps the fields that a rollout's plan reads of kubelet and API server pods, and only the identity of other pods.
func trimPod(pod *corev1.Pod) *corev1.Pod {
	trimmed := &corev1.Pod{ObjectMeta: identityOf(pod.ObjectMeta)}
	if rollout.DaemonSetOf(pod) == "" && (len(pod.Spec.Containers) == 0 || pod.Spec.Containers[0].Name != names.APIServer) {
		return trimmed
	}
	trimmed.Labels, trimmed.Annotations = pod.Labels, selectKeys(pod.Annotations, names.PermitAnnotation, names.ExpectedFailuresAnnotation)
	trimmed.OwnerReferences = pod.OwnerReferences
	trimmed.CreationTimestamp, trimmed.DeletionTimestamp = pod.CreationTimestamp, pod.DeletionTimestamp
	first := pod.Spec.Containers[0]
	version := slices.DeleteFunc(slices.Clone(first.Env), func(v corev1.EnvVar) bool { return v.Name != nodestate.VersionEnv })
	container := corev1.Container{Name: first.Name, Image: first.Image, Env: version}
	trimmed.Spec = corev1.PodSpec{NodeName: pod.Spec.NodeName, Containers: []corev1.Container{container}}
	trimmed.Status.Phase = pod.Status.Phase
	if rollout.PodFailure(pod) != "" {
		trimmed.Status.ContainerStatuses, trimmed.Status.StartTime = pod.Status.ContainerStatuses, pod.Status.StartTime
	}
	return trimmed
}
