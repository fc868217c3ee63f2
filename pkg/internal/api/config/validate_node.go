package config

import (
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	proxyv1alpha1 "k8s.io/kube-proxy/config/v1alpha1"
	kubeletapis "k8s.io/kubelet/pkg/apis"

	"github.com/bootlet/bootlet/pkg/internal/api/kubeletconfig"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/util/cmdline"
)

// checkReserved refuses what would override the labels and taints that bootlet and Kubernetes manage.
func (n Node) checkReserved(p *problems) {
	if len(n.Name) > validation.LabelValueMaxLength {
		p.add("node.name", "%q does not fit in the label %s; use at most 63 characters", n.Name, corev1.LabelHostname)
	}
	for _, key := range []string{names.ControlPlaneLabel, names.AdoptedLabel, names.PoolKubeletLabel, corev1.LabelOSStable} {
		if value, given := n.Labels[key]; given && labelProblem(key, value) != "" {
			p.add("node.labels", "%s", labelProblem(key, value))
		}
	}
	conditions := []string{
		corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable, corev1.TaintNodeUnschedulable, corev1.TaintNodeMemoryPressure,
		corev1.TaintNodeDiskPressure, corev1.TaintNodePIDPressure, corev1.TaintNodeNetworkUnavailable, corev1.TaintNodeOutOfService,
	}
	for i, taint := range n.Taints {
		if slices.Contains(conditions, taint.Key) {
			p.add(itemPath("node.taints", i), "Kubernetes takes %s for the state of a node; use a key of your own", taint.Key)
		}
	}
}

// labelProblem returns why a user may not set a label, or "".
func labelProblem(key, value string) string {
	switch {
	case key == names.ControlPlaneLabel && value != "":
		return "the control plane's DaemonSets select " + key + " with an empty value, and bootlet sets that; remove it"
	case key == names.AdoptedLabel, key == names.PoolKubeletLabel:
		return "bootlet sets " + key + " itself; remove it"
	case key == corev1.LabelOSStable && value != "linux":
		return "the kubelet sets " + key + " to linux; remove it"
	}
	return ""
}

// KubeletMaySetLabel reports whether the API lets a node give itself a label.
func KubeletMaySetLabel(key string) bool {
	domain, _, qualified := strings.Cut(key, "/")
	reserved := strings.HasSuffix("."+domain, ".kubernetes.io") || strings.HasSuffix("."+domain, ".k8s.io")
	return !qualified || !reserved || kubeletapis.IsKubeletLabel(key)
}

// checkKubeletAgrees refuses the kubelet's settings that contradict another field.
func (c Cluster) checkKubeletAgrees(p *problems) {
	const otherDomain = "it differs from network.dnsDomain, which CoreDNS and the certificates follow; set that field instead"
	const noNode = "bootlet waits for the kubelet to register its Node; remove it"
	var given struct {
		ClusterDomain      *string
		RegisterNode       *bool
		RegisterWithTaints []corev1.Taint
		ServerTLSBootstrap *bool
		TLSCertFile        string
	}
	_ = json.Unmarshal(c.Kubelet.Config, &given) // Validate reports what cannot be read
	if given.ClusterDomain != nil && strings.TrimSuffix(*given.ClusterDomain, ".") != c.Network.DNSDomain {
		p.add("kubelet.config.clusterDomain", otherDomain)
	}
	if given.RegisterNode != nil && !*given.RegisterNode {
		p.add("kubelet.config.registerNode", noNode)
	}
	if given.ServerTLSBootstrap != nil && !*given.ServerTLSBootstrap && given.TLSCertFile == "" {
		p.add("kubelet.config.serverTLSBootstrap", "the API server verifies each kubelet's certificate, so logs and exec would fail; remove it")
	}
	const otherTaints = "node.taints replaces it; give all taints there"
	if len(given.RegisterWithTaints) > 0 && len(c.Node.Taints) > 0 {
		p.add("kubelet.config.registerWithTaints", otherTaints)
	}
	for i, arg := range c.Kubelet.ExtraArgs {
		field := itemPath("kubelet.extraArgs", i)
		_, value, _ := strings.Cut(arg, "=")
		switch name := cmdline.FlagName(arg); {
		case name == "cluster-domain" && strings.TrimSuffix(value, ".") != c.Network.DNSDomain:
			p.add(field, "--%s: %s", name, otherDomain)
		case name == "register-node" && value == "false":
			p.add(field, "--%s: %s", name, noNode)
		case name == "register-with-taints" && len(c.Node.Taints) > 0:
			p.add(field, "--%s: %s", name, otherTaints)
		case name == "node-labels":
			checkKubeletLabels(p, field, value)
		}
	}
}

// checkKubeletVersion refuses the flags, fields and feature gates that the cluster's version of the kubelet lacks.
func (c Cluster) checkKubeletVersion(p *problems) {
	for i, problem := range kubeletconfig.FlagProblems(c.KubernetesVersion, c.Kubelet.ExtraArgs) {
		p.add(itemPath("kubelet.extraArgs", i), "%s", problem)
	}
	for _, problem := range kubeletconfig.VersionProblems(c.KubernetesVersion, c.Kubelet.Config) {
		p.add("kubelet.config."+problem.Path, "%s", problem.Message)
	}
}

// checkKubeletLabels refuses the reserved labels in the value of --node-labels.
func checkKubeletLabels(p *problems, field, list string) {
	for label := range strings.SplitSeq(list, ",") {
		key, value, _ := strings.Cut(strings.TrimSpace(label), "=")
		if problem := labelProblem(key, value); problem != "" {
			p.add(field, "--node-labels: %s", problem)
		} else if !KubeletMaySetLabel(key) {
			p.add(field, "--node-labels: a kubelet may not set %s; use node.labels, or 'kubectl label node'", key)
		}
	}
}

// checkKubeProxyAgrees refuses kube-proxy's settings that contradict another field, or that nothing would read.
func (c Cluster) checkKubeProxyAgrees(p *problems) {
	const field = "kubeProxy.config"
	var given proxyv1alpha1.KubeProxyConfiguration
	if json.Unmarshal(c.KubeProxy.Config, &given) != nil {
		return
	}
	if text := string(c.KubeProxy.Config); c.KubeProxy.Disabled && text != "{}" && text != "null" {
		p.add(field, "kube-proxy is disabled, so nothing reads it; remove one of the two")
	}
	if given.ClusterCIDR != "" && given.ClusterCIDR != strings.Join(c.Network.PodCIDRs, ",") && !c.PodNetwork.Disabled {
		p.add(field+".clusterCIDR", "it differs from %s, from which pods get their addresses; set that field instead", podsField)
	}
	if given.HostnameOverride != "" {
		p.add(field+".hostnameOverride", "each kube-proxy takes the name of its own node; remove it")
	}
	if kubeconfig := given.ClientConnection.Kubeconfig; kubeconfig != "" && kubeconfig != "/var/lib/kube-proxy/kubeconfig.conf" {
		p.add(field+".clientConnection.kubeconfig", "kube-proxy's pod sees only the kubeconfig that bootlet gives it; remove it")
	}
}
