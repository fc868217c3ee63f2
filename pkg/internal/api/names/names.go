// Package names holds the names of the API objects, labels, annotations and conditions that bootlet's parts share.
package names

// Namespace holds everything that bootlet runs.
const Namespace = "kube-system"

// CanaryNamespace holds the test objects with which the controller probes the leaders.
const CanaryNamespace = "bootlet-canary"

// CanaryPodPrefix begins the name of the static pod that a kubelet must start in its trial.
const CanaryPodPrefix = "bootlet-canary-"

// ProbeNamespace holds the mirror pods of the nodes' probe pods.
const ProbeNamespace = "bootlet-probe"

// The add-ons. Each name is that of a workload and of its ConfigMap.
const (
	KubeProxy = "kube-proxy"
	CoreDNS   = "coredns"
)

// NetworkPolicy is the DaemonSet that enforces NetworkPolicy, and the AppLabel of its pods.
const NetworkPolicy = "kube-network-policies"

// AdminsGroup is bound to the role cluster-admin, by a binding of the same name.
const AdminsGroup = "bootlet:cluster-admins"

// DNSService is the name of the cluster's DNS Service, and the AppLabel of its pods.
const DNSService = "kube-dns"

// AddonsConfigMap holds the last version of each add-on that worked.
const AddonsConfigMap = "bootlet-addons"

// DaemonSets. Each one's pods carry AppLabel with its name, which its first container has too.
const (
	APIServer         = "kube-apiserver"
	ControllerManager = "kube-controller-manager"
	Scheduler         = "kube-scheduler"
	Kubelet           = "kubelet"
	Controller        = "bootlet-controller"
)

// ControlPlane lists the self-hosted control plane's DaemonSets.
func ControlPlane() []string { return []string{APIServer, ControllerManager, Scheduler} }

// DrillPodPrefix begins the names of the pods in which a backup is proven.
const DrillPodPrefix = "bootlet-drill-"

// TemporaryPrefix begins the pod and file names of the temporary control plane.
const TemporaryPrefix = "bootstrap-"

// Labels.
const (
	AppLabel          = "k8s-app"
	ControlPlaneLabel = "node-role.kubernetes.io/control-plane"
	// CheckpointOfLabel, on a checkpoint's static pod, names the DaemonSet whose pod it replaces.
	CheckpointOfLabel = "bootlet.io/checkpoint-of"
	// AdoptedLabel is "true" on each adopted Node, which sets it itself, and on an adopted cluster's objects.
	AdoptedLabel = "bootlet.io/adopted"
	// AddonLabel names the add-on that an object belongs to, other than kube-proxy and CoreDNS.
	AddonLabel = "bootlet.io/addon"
	// NetworkPolicyLabel, which a node sets on itself, says whether its kernel can enforce NetworkPolicy.
	NetworkPolicyLabel                               = "bootlet.io/network-policy"
	NetworkPolicySupported, NetworkPolicyUnsupported = "supported", "unsupported"
)

// IsControlPlane reports whether a Node's labels include ControlPlaneLabel, which a node cannot set on itself.
func IsControlPlane(labels map[string]string) bool {
	_, labelled := labels[ControlPlaneLabel]
	return labelled
}

// Annotations.
const (
	// CheckpointAnnotation, when "true" on a DaemonSet pod of Namespace, asks for a checkpoint.
	CheckpointAnnotation = "bootlet.io/checkpoint"
	// HealthAnnotation is the https URL, on loopback, of the health check of the pod's first container.
	HealthAnnotation = "bootlet.io/health"
	// ExpectedFailuresAnnotation, on a pod template or a ConfigMap, lists the checks that its change is meant to fail.
	ExpectedFailuresAnnotation = "bootlet.io/expected-failures"
	// StatusAnnotation, on a Node, holds its report.Node as JSON.
	StatusAnnotation = "bootlet.io/status"
	// IdentityAnnotation, on each Node that has joined, is the fingerprint of the key with which it joined.
	IdentityAnnotation = "bootlet.io/identity"
)

// Conditions.
const (
	// ProvenGate is the readiness gate that the agent sets.
	ProvenGate                 = "bootlet.io/proven"
	SelfHostedKubeletCondition = "SelfHostedKubelet"
)

// ConfigMaps that the controller writes, and that nodes may only read.
const (
	RoutesConfigMap  = "bootlet-routes"
	LeadersConfigMap = "bootlet-leaders"
	ServersConfigMap = "bootlet-api-servers"
)

// ProvenEnv is "true" in the temporary control plane and in checkpoints, whose commands need no test start.
const ProvenEnv = "BOOTLET_PROVEN"

// TestStartFailure begins the reason in the log of a control-plane pod that has failed its test start. The agent reports that reason.
const TestStartFailure = "failed its test start"

// ConfigMaps for hosts that join.
const (
	// JoinConfigMap holds the settings that every node shares. A token may read it.
	JoinConfigMap = "bootlet-join"
	// AdmissionConfigMap holds the admission policy.
	AdmissionConfigMap = "bootlet-admission"
	// ClusterInfoConfigMap and TokensConfigMap are in kube-public, where anyone may read them.
	ClusterInfoConfigMap = "cluster-info"
	TokensConfigMap      = "bootlet-tokens"
)

// A node's credential.
const (
	NodeUserPrefix = "system:node:"
	NodesGroup     = "system:nodes"
)

// SettingsSecret holds the cluster's settings, for Operations.
const SettingsSecret = "bootlet-cluster"

// StepAnnotation, on a Node, holds the result of its NodeStep.
const StepAnnotation = "bootlet.io/step"
