package health

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/bootlet/bootlet/pkg/internal/api/checks"
	"github.com/bootlet/bootlet/pkg/internal/api/kubeobject"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// CheckNetworkPolicy returns the result of the check network-policy. It returns none if the cluster has no NetworkPolicy, if another
// program is meant to enforce them, or if the client may not read them.
func CheckNetworkPolicy(ctx context.Context, client kubernetes.Interface) checks.Results {
	policies, err := client.NetworkingV1().NetworkPolicies(metav1.NamespaceAll).List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil || len(policies.Items) == 0 {
		return nil
	}
	cluster, err := kube.SharedSettings(ctx, client)
	if err != nil || cluster.PodNetwork.Disabled || cluster.NetworkPolicy.Disabled {
		return nil
	}
	if !cluster.EnforcesNetworkPolicy() {
		return checks.Results{checks.NetworkPolicy.Result(checks.Warning, "a cluster with no profile enforces none of its NetworkPolicies")}
	}
	nodes, nodesErr := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{ResourceVersion: "0"})
	enforcers := metav1.ListOptions{LabelSelector: names.AppLabel + "=" + names.NetworkPolicy}
	pods, podsErr := client.CoreV1().Pods(names.Namespace).List(ctx, enforcers)
	if nodesErr != nil || podsErr != nil {
		return checks.Results{checks.NetworkPolicy.Result(checks.Unknown, "the nodes and their pods cannot be read")}
	}
	return checks.Results{networkPolicyResult(nodes.Items, pods.Items)}
}

// networkPolicyResult fails unless each Ready node runs one of the pods that enforce policies.
func networkPolicyResult(nodes []corev1.Node, pods []corev1.Pod) checks.Result {
	enforced := map[string]bool{}
	for _, pod := range pods {
		enforced[pod.Spec.NodeName] = enforced[pod.Spec.NodeName] || kubeobject.PodReady(&pod)
	}
	var unsupported, notRunning []string
	for _, node := range nodes {
		switch {
		case enforced[node.Name] || !kubeobject.IsNodeReady(&node):
		case node.Labels[names.NetworkPolicyLabel] == names.NetworkPolicyUnsupported:
			unsupported = append(unsupported, node.Name)
		default:
			notRunning = append(notRunning, node.Name)
		}
	}
	const problem = "there are NetworkPolicies, and they are not enforced on %s: %s"
	switch {
	case len(unsupported) > 0:
		return checks.NetworkPolicy.Result(checks.Failing, problem, ui.ShortList(unsupported), "the kernel lacks nft_queue")
	case len(notRunning) > 0:
		return checks.NetworkPolicy.Result(checks.Failing, problem, ui.ShortList(notRunning), "no pod of "+names.NetworkPolicy+" runs there")
	}
	return checks.NetworkPolicy.From(nil)
}
