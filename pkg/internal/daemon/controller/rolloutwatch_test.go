package controller

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
)

func TestTrimmedObjectsStillTellTheKubeletVersion(t *testing.T) {
	const pause = "registry.test/pause:3.10"
	asksFor := []corev1.EnvVar{{Name: "OTHER", Value: "1.34.3"}, {Name: nodestate.VersionEnv, Value: "1.32.3"}}
	for name, c := range map[string]struct {
		container corev1.Container
		running   string
	}{
		"by the image":    {corev1.Container{Name: names.Kubelet, Image: "registry.test/kubelet:v1.32.3"}, "v1.34.3"},
		"by the variable": {corev1.Container{Name: names.Kubelet, Image: pause, Env: asksFor}, "v1.34.3"},
		"by the node":     {corev1.Container{Name: names.Kubelet, Image: pause}, "v1.32.3"},
	} {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "w-1"}}
		node.Status.NodeInfo.KubeletVersion = c.running
		pod := &corev1.Pod{Spec: corev1.PodSpec{NodeName: node.Name, Containers: []corev1.Container{c.container}}}
		pod.OwnerReferences = []metav1.OwnerReference{{Kind: "DaemonSet", Name: names.Kubelet, Controller: new(true)}}
		config := &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Name: names.ClusterConfigMap},
			Data:       map[string]string{rollout.ConfigKey: "mergeDefaultEvictionSettings: true"},
		}
		cluster := rollout.Observe(rollout.Objects{
			Nodes: []*corev1.Node{trimNode(node)}, Pods: []*corev1.Pod{trimPod(pod)}, ConfigMaps: []*corev1.ConfigMap{config},
		})
		if got := cluster.Nodes[0].Wanted.Invalid; !strings.Contains(got, "kubelet 1.32.3 has no such field") {
			t.Errorf("%s: the config is refused for %q", name, got)
		}
	}
}
