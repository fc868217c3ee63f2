// Package names holds the names that bootlet's parts agree on in the API.
package names

// Namespace holds everything that bootlet runs.
const Namespace = "kube-system"

// CanaryNamespace holds the tasks with which the controller tests the leaders.
const CanaryNamespace = "bootlet-canary"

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

// TemporaryPrefix begins the pod and file names of the temporary control plane.
const TemporaryPrefix = "bootstrap-"

// Labels.
const (
	AppLabel          = "k8s-app"
	ControlPlaneLabel = "node-role.kubernetes.io/control-plane"
	// CheckpointOfLabel names the DaemonSet that a checkpoint's static pod stands in for.
	CheckpointOfLabel = "bootlet.io/checkpoint-of"
	// AdoptedLabel is "true" on each adopted Node, which sets it itself, and on an adopted cluster's objects.
	AdoptedLabel = "bootlet.io/adopted"
)

// IsControlPlane reads, among a Node's labels, one that no node may give itself.
func IsControlPlane(labels map[string]string) bool {
	_, labelled := labels[ControlPlaneLabel]
	return labelled
}

// Annotations.
const (
	// CheckpointAnnotation, when "true" on a DaemonSet pod of Namespace, asks for a checkpoint.
	CheckpointAnnotation = "bootlet.io/checkpoint"
	// HealthAnnotation is an https URL on loopback at which the pod's first container proves itself.
	HealthAnnotation = "bootlet.io/health"
	// StatusAnnotation is a node's report on itself, as JSON.
	StatusAnnotation = "bootlet.io/status"
	// IdentityAnnotation is on each Node that has joined: the fingerprint of the key with which it did.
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

// ProvenEnv is "true" in the temporary control plane and in checkpoints, which need no rehearsal.
const ProvenEnv = "BOOTLET_PROVEN"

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

// StepAnnotation, on a Node, is its answer to its NodeStep.
const StepAnnotation = "bootlet.io/step"
