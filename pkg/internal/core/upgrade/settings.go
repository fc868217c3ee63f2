package upgrade

import "strings"

// changeable lists the settings that a running cluster can take anew. Every other is in fixed.
func changeable() []string {
	return []string{
		"kubernetesVersion", "extraSANs", "admission",
		"apiServer.extraArgs", "apiServer.extraVolumes",
		"controllerManager.extraArgs", "controllerManager.extraVolumes",
		"scheduler.extraArgs", "scheduler.extraVolumes",
		"etcd.extraArgs", "etcd.extraVolumes",
		"kubelet.extraArgs", "kubeProxy.config",
		"certificates.caLifetime", "certificates.leafLifetime",
		"backups.disabled", "backups.every", "backups.keep", "backups.keepOnlyNewest", "backups.directory", "backups.recipients",
	}
}

// fixed gives, for each setting that cannot change, the reason or another way to the same end.
func fixed() map[string]string {
	const (
		onNodes   = "each node keeps the one that it was installed with"
		inUse     = "pods and Services rely on it, so another takes a new cluster"
		firstNode = "it describes the first node as it was installed"
		newNode   = firstNode + "; only a node that joins can have another"
		addon     = "add or remove an add-on's objects with kubectl"
	)
	return map[string]string{
		"apiVersion":                 "it is the type of the file",
		"kind":                       "it is the type of the file",
		"name":                       "kubeconfigs and cloud resources are named after it",
		"endpoint":                   "every node's kubeconfig holds it; to serve clients under another name, add that to extraSANs",
		"imageRepository":            onNodes + "; to pull from elsewhere, give the container runtime a mirror",
		"releaseURL":                 onNodes + "; a new node takes another with 'bootlet join --release-url'",
		"cniReleaseURL":              onNodes + "; a new node takes another with 'bootlet join --cni-release-url'",
		"network.podCIDRs":           inUse,
		"network.serviceCIDRs":       "Services have addresses in it; to add a range, create a ServiceCIDR (Kubernetes 1.33 and later)",
		"network.dnsDomain":          inUse,
		"node.name":                  newNode,
		"node.addresses":             firstNode + "; to move a node, run 'bootlet recover' on it",
		"node.runtimeSocket":         newNode,
		"node.labels":                firstNode + "; use 'kubectl label node'",
		"node.taints":                firstNode + "; use 'kubectl taint node'",
		"etcd.external":              "the cluster's data is in the etcd that it started with",
		"kubelet.config":             "use 'bootlet kubelet config apply'",
		"kubelet.seat.trialPeriod":   onNodes,
		"kubelet.seat.trialDeadline": onNodes,
		"kubelet.seat.hangTimeout":   onNodes,
		"kubelet.seat.maxFailures":   onNodes,
		"kubelet.seat.failureWindow": onNodes,
		"kubeProxy.disabled":         addon,
		"coreDNS.disabled":           addon,
		"podNetwork.disabled":        "each node's pods are wired by the network that it was installed with",
		"agent.metricsAddress":       onNodes,
	}
}

// keptWhenAbsent holds for the settings that often come from a flag, the environment or the host, and so are in no file.
func keptWhenAbsent(path string) bool {
	switch top, _, _ := strings.Cut(path, "."); top {
	case "name", "kubernetesVersion", "endpoint", "imageRepository", "releaseURL", "cniReleaseURL", "network", "node", "admission":
		return true
	}
	return path == "etcd.external"
}
