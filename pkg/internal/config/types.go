// Package config is the Cluster file: its fields, defaults and checks.
package config

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The type of a Cluster file.
const (
	APIVersion = "bootlet.io/v1alpha1"
	Kind       = "Cluster"
)

// Cluster describes a cluster and its first node. Every field has a default.
type Cluster struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`

	Name string `json:"name,omitempty"`
	// KubernetesVersion has no leading "v" once defaulted.
	KubernetesVersion string `json:"kubernetesVersion,omitempty"`
	// Endpoint is the host:port of the user's own balancer. Empty means the node's address.
	Endpoint        string   `json:"endpoint,omitempty"`
	ExtraSANs       []string `json:"extraSANs,omitempty"`
	ImageRepository string   `json:"imageRepository,omitempty"`
	ReleaseURL      string   `json:"releaseURL,omitempty"`
	CNIReleaseURL   string   `json:"cniReleaseURL,omitempty"`

	// Admission is the policy for hosts that join.
	Admission Admission `json:"admission,omitempty"`

	Network           Network      `json:"network,omitzero"`
	Node              Node         `json:"node,omitzero"`
	Etcd              Etcd         `json:"etcd,omitzero"`
	APIServer         Component    `json:"apiServer,omitzero"`
	ControllerManager Component    `json:"controllerManager,omitzero"`
	Scheduler         Component    `json:"scheduler,omitzero"`
	Kubelet           Kubelet      `json:"kubelet,omitzero"`
	KubeProxy         KubeProxy    `json:"kubeProxy,omitzero"`
	CoreDNS           Addon        `json:"coreDNS,omitzero"`
	PodNetwork        Addon        `json:"podNetwork,omitzero"`
	Certificates      Certificates `json:"certificates,omitzero"`
	Agent             Agent        `json:"agent,omitzero"`
	Backups           Backups      `json:"backups,omitzero"`
}

// Network holds one range per address family; the first is the primary one.
type Network struct {
	PodCIDRs     []string `json:"podCIDRs,omitempty"`
	ServiceCIDRs []string `json:"serviceCIDRs,omitempty"`
	DNSDomain    string   `json:"dnsDomain,omitempty"`
}

// Node is the first node.
type Node struct {
	Name string `json:"name,omitempty"`
	// Addresses holds at most one address per family; the first is advertised.
	Addresses []string `json:"addresses,omitempty"`
	// RuntimeSocket is a path. Empty means the one that the host is found to have.
	RuntimeSocket string            `json:"runtimeSocket,omitempty"`
	Labels        map[string]string `json:"labels,omitempty"`
	Taints        []corev1.Taint    `json:"taints,omitempty"`
}

// Component adds to a control-plane pod.
type Component struct {
	// ExtraArgs are whole flags, such as "--v=2". One that bootlet also sets replaces bootlet's.
	ExtraArgs    []string `json:"extraArgs,omitempty"`
	ExtraVolumes []Volume `json:"extraVolumes,omitempty"`
}

// Volume is a host path that a component sees.
type Volume struct {
	Name      string `json:"name"`
	HostPath  string `json:"hostPath"`
	MountPath string `json:"mountPath,omitempty"`
	ReadOnly  bool   `json:"readOnly,omitempty"`
}

// Etcd is a static pod on the node, unless External is set.
type Etcd struct {
	Component
	External *ExternalEtcd `json:"external,omitempty"`
}

// ExternalEtcd names an etcd that the user runs. Render copies the files into tls/.
type ExternalEtcd struct {
	Endpoints []string `json:"endpoints"`
	CAFile    string   `json:"caFile"`
	CertFile  string   `json:"certFile"`
	KeyFile   string   `json:"keyFile"`
}

// Kubelet holds what both the system and the self-hosted kubelet start with.
type Kubelet struct {
	ExtraArgs []string `json:"extraArgs,omitempty"`
	// Config is a KubeletConfiguration, merged over bootlet's.
	Config json.RawMessage `json:"config,omitempty"`
	Seat   Seat            `json:"seat,omitzero"`
}

// Seat says how patient a node is with its kubelets.
type Seat struct {
	TrialPeriod   metav1.Duration `json:"trialPeriod,omitzero"`   // 15s
	TrialDeadline metav1.Duration `json:"trialDeadline,omitzero"` // 30s
	HangTimeout   metav1.Duration `json:"hangTimeout,omitzero"`   // 10s
	MaxFailures   int             `json:"maxFailures,omitempty"`  // 3
	FailureWindow metav1.Duration `json:"failureWindow,omitzero"` // 10m
}

// Addon is a part that users may replace with their own.
type Addon struct {
	Disabled bool `json:"disabled,omitempty"`
}

// KubeProxy is the kube-proxy add-on.
type KubeProxy struct {
	Addon
	// Config is a KubeProxyConfiguration, merged over bootlet's.
	Config json.RawMessage `json:"config,omitempty"`
}

// Certificates sets the lifetimes of what render issues.
type Certificates struct {
	CALifetime   metav1.Duration `json:"caLifetime,omitzero"`
	LeafLifetime metav1.Duration `json:"leafLifetime,omitzero"`
}

// Agent configures bootlet.service.
type Agent struct {
	// MetricsAddress is the host:port of the Prometheus metrics.
	MetricsAddress string `json:"metricsAddress,omitempty"` // 127.0.0.1:10270
}

// Backups schedules them on every control-plane node. Without Every there are none.
type Backups struct {
	Every     metav1.Duration `json:"every,omitzero"`
	Keep      int             `json:"keep,omitempty"`      // 7
	Directory string          `json:"directory,omitempty"` // /var/backups/bootlet
	// Recipients are the age public keys to encrypt to.
	Recipients []string `json:"recipients,omitempty"`
}
