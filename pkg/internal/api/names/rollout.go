package names

import "strings"

// The kubelet's config is in ConfigMaps of these names. A pool with its own version has a DaemonSet of its ConfigMap's name.
const (
	ClusterConfigMap = "kubelet-cluster"
	PoolPrefix       = "kubelet-pool-"
	NodePrefix       = "kubelet-node-"
	// RolloutConfigMap holds the settings of rollouts. Nodes may read it.
	RolloutConfigMap = "bootlet-rollout"
)

// IsKubelet reports whether a DaemonSet of that name delivers kubelets.
func IsKubelet(daemonSet string) bool {
	return daemonSet == Kubelet || strings.HasPrefix(daemonSet, PoolPrefix)
}

// Labels that no node may give itself.
const (
	PoolLabel = "node-restriction.kubernetes.io/bootlet-pool"
	// PoolKubeletLabel is set by the controller on a node that runs its pool's DaemonSet, to keep the cluster's one off it.
	PoolKubeletLabel = "node-restriction.kubernetes.io/bootlet-pool-kubelet"
)

// Annotations of a rollout.
const (
	// PermitAnnotation, on a kubelet pod, holds the permit with which the controller lets that node change its kubelet.
	PermitAnnotation = "bootlet.io/permit"
	// RolloutAnnotation, on a Node, holds its progress, and BaseConfigAnnotation the config that ConfigMaps are merged over.
	RolloutAnnotation    = "bootlet.io/rollout"
	BaseConfigAnnotation = "bootlet.io/base-config"
	// CordonAnnotation names the part of bootlet that has cordoned a Node, so that each undoes only its own.
	CordonAnnotation = "bootlet.io/cordoned"
	// DrainAnnotation is set in place of CordonAnnotation on a Node that was cordoned already, and so stays cordoned.
	DrainAnnotation = "bootlet.io/drained"
	// DrainOverridesAnnotation, on RolloutConfigMap, holds the drain flags that commands were given for single changes.
	DrainOverridesAnnotation = "bootlet.io/drain-overrides"
)

// KubeletConfigCondition is False on a Node whose ConfigMaps could not be applied.
const KubeletConfigCondition = "KubeletConfigOK"
