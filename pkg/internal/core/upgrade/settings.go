package upgrade

import (
	"slices"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
)

// changeableSettings lists the settings that a running cluster can change. All others are in fixedSettings.
func changeableSettings() []string {
	return []string{
		"kubernetesVersion", "complete", "endpoint", "extraSANs", "admission", "agent.metricsAddress",
		"apiServer.extraArgs", "apiServer.extraVolumes",
		"controllerManager.extraArgs", "controllerManager.extraVolumes",
		"scheduler.extraArgs", "scheduler.extraVolumes",
		"etcd.version", "etcd.extraArgs", "etcd.extraVolumes",
		"kubelet.extraArgs", "kubelet.config", "kubelet.seat.trialPeriod", "kubelet.seat.trialDeadline", "kubelet.seat.hangTimeout",
		"kubelet.seat.maxFailures", "kubelet.seat.failureWindow",
		"kubeProxy.config", "kubeProxy.disabled", "coreDNS.disabled",
		"backups.s3.endpoint", "backups.s3.region", "backups.s3.accessKeyID", "backups.s3.secretAccessKey", "backups.s3.ca",
		"certificates.caLifetime", "certificates.leafLifetime",
		"backups.disabled", "backups.every", "backups.keep", "backups.keepOnlyNewest", "backups.directory", "backups.recipients",
		"profile", "addons", "virtualIP", "podNetwork.disabled", "networkPolicy.disabled", "firewall.disabled", "firewall.allowFrom",
		"containerRuntime.disabled", "containerRuntime.containerdVersion", "containerRuntime.runcVersion", "containerRuntime.checksums",
		"registries", "proxy.url", "proxy.noProxy",
	}
}

// fixedSettings returns, for each setting that cannot change, the reason or an alternative.
func fixedSettings() map[string]string {
	const (
		onNodes   = "each node keeps the one that it was installed with"
		inUse     = "pods and Services rely on it, so another takes a new cluster"
		firstNode = "it describes the first node as it was installed"
		newNode   = firstNode + "; only a node that joins can have another"
	)
	return map[string]string{
		"apiVersion":                            "it is the type of the file",
		"kind":                                  "it is the type of the file",
		"name":                                  "kubeconfigs and cloud resources are named after it",
		"imageRepository":                       onNodes + "; to pull from elsewhere, give the container runtime a mirror",
		"releaseURL":                            onNodes + "; a new node takes another with 'bootlet join --release-url'",
		"cniReleaseURL":                         onNodes + "; a new node takes another with 'bootlet join --cni-release-url'",
		"containerRuntime.containerdReleaseURL": onNodes + "; a new node takes another with 'bootlet join --containerd-release-url'",
		"containerRuntime.runcReleaseURL":       onNodes + "; a new node takes another with 'bootlet join --runc-release-url'",
		"network.podCIDRs":                      inUse,
		"network.serviceCIDRs":                  "Services have addresses in it; to add a range, create a ServiceCIDR (from Kubernetes 1.33)",
		"network.dnsDomain":                     inUse,
		"node.name":                             newNode,
		"node.addresses":                        firstNode + "; to move a node, run 'bootlet recover' on it",
		"node.runtimeSocket":                    newNode,
		"node.labels":                           firstNode + "; use 'kubectl label node'",
		"node.taints":                           firstNode + "; use 'kubectl taint node'",
		"etcd.external":                         "the cluster's data is in the etcd that it started with",
	}
}

// keptWhenAbsent reports whether a setting keeps its value when the Cluster file omits it. These often come from a flag or from
// the host.
func keptWhenAbsent(path string) bool {
	switch top, _, _ := strings.Cut(path, "."); top {
	case "name", "kubernetesVersion", "imageRepository", "releaseURL", "cniReleaseURL", "network", "node", "profile":
		return true
	}
	return path == "etcd.external" || path == "admission" || strings.HasSuffix(path, "ReleaseURL") || keptUnlessNamed(path)
}

// keptUnlessNamed reports whether a setting is one of keptWhenAbsent that the file can set to false or empty.
// A file that says that it is complete does so by leaving the setting out.
func keptUnlessNamed(path string) bool {
	return slices.Contains([]string{
		"addons", "endpoint", "virtualIP", "podNetwork.disabled", "networkPolicy.disabled", "firewall.disabled", "containerRuntime.disabled",
		"kubeProxy.disabled", "coreDNS.disabled", "etcd.version",
	}, path)
}

// Advice returns a line for each setting that differs, which says how to change it in a running cluster or why that is
// impossible. The lines show no value but the version, since values may be secrets.
func Advice(current, wanted config.Cluster) (lines []string) {
	present := fieldsOf(&current)
	for i, f := range fieldsOf(&wanted) {
		switch {
		case same(f.jsonValue(), present[i].jsonValue()):
		case f.path == "kubernetesVersion":
			lines = append(lines, f.path+": the cluster is at "+current.KubernetesVersion+"; to upgrade it, use 'bootlet upgrade VERSION'")
		case slices.Contains(changeableSettings(), f.path):
			lines = append(lines, f.path+": change it with 'bootlet upgrade --config FILE'")
		default:
			lines = append(lines, f.path+": "+fixedSettings()[f.path])
		}
	}
	return lines
}
