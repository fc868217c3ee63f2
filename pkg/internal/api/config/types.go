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

// Cluster describes a cluster and its first node. The fields' comments make docs/config-reference.md.
type Cluster struct {
	// APIVersion is required.
	APIVersion string `json:"apiVersion"`
	// Kind is required.
	Kind string `json:"kind"`

	// Name is the cluster's name in kubeconfigs.
	Name string `json:"name,omitempty"`
	// KubernetesVersion is a full version of a [supported minor](versions.md).
	KubernetesVersion string `json:"kubernetesVersion,omitempty"`
	// Endpoint is the `host` or `host:port` of your own balancer. Without it, clients use the node's first address.
	Endpoint string `json:"endpoint,omitempty"`
	// ExtraSANs are more names and addresses for the API server's certificate.
	ExtraSANs []string `json:"extraSANs,omitempty"`
	// ImageRepository holds the images of Kubernetes, etcd, CoreDNS and `pause`.
	ImageRepository string `json:"imageRepository,omitempty"`
	// ReleaseURL holds `v<version>/bin/linux/<arch>/kubelet` and its `.sha256`.
	ReleaseURL string `json:"releaseURL,omitempty"`
	// CNIReleaseURL holds `<version>/cni-plugins-linux-<arch>-<version>.tgz` and its `.sha256`.
	CNIReleaseURL string `json:"cniReleaseURL,omitempty"`

	// Admission is the [policy](nodes.md#admission) for hosts that join: `automatic`, `manual` or `pre-registered`.
	Admission Admission `json:"admission,omitempty"`

	Network           Network   `json:"network,omitzero"`
	Node              Node      `json:"node,omitzero"`
	Etcd              Etcd      `json:"etcd,omitzero"`
	APIServer         Component `json:"apiServer,omitzero"`
	ControllerManager Component `json:"controllerManager,omitzero"`
	Scheduler         Component `json:"scheduler,omitzero"`
	Kubelet           Kubelet   `json:"kubelet,omitzero"`
	KubeProxy         KubeProxy `json:"kubeProxy,omitzero"`
	// CoreDNS is the cluster's DNS.
	CoreDNS Addon `json:"coreDNS,omitzero"`
	// PodNetwork is a bridge, routes and masquerading. To use another, put its manifests in `manifests/`.
	PodNetwork   Addon        `json:"podNetwork,omitzero"`
	Certificates Certificates `json:"certificates,omitzero"`
	Agent        Agent        `json:"agent,omitzero"`
	Backups      Backups      `json:"backups,omitzero"`
}

// Network holds one range per address family; the first is the primary one.
type Network struct {
	// PodCIDRs give each node a /24 or /64, unless the controller manager's `--node-cidr-mask-size` flags say otherwise.
	PodCIDRs []string `json:"podCIDRs,omitempty"`
	// ServiceCIDRs are from /28 to /12, or /124 to /108. The API has address 1, and DNS address 10.
	ServiceCIDRs []string `json:"serviceCIDRs,omitempty"`
	// DNSDomain ends the names of Services.
	DNSDomain string `json:"dnsDomain,omitempty"`
}

// Node is the first node.
type Node struct {
	// Name is the first node's name. The default is in lower case.
	Name string `json:"name,omitempty"`
	// Addresses are at most one for each family. The first is advertised.
	Addresses []string `json:"addresses,omitempty"`
	// RuntimeSocket is the path of the CRI socket. Without it, the one that the host is found to have is used.
	RuntimeSocket string `json:"runtimeSocket,omitempty"`
	// Labels are put on the Node.
	Labels map[string]string `json:"labels,omitempty"`
	// Taints are items with `key`, `value` and `effect`.
	Taints []corev1.Taint `json:"taints,omitempty"`
}

// Component adds to a control-plane pod.
type Component struct {
	// ExtraArgs are whole flags, such as `--v=2`. A list [adds to bootlet's](configuration.md#control-plane); another value replaces it.
	ExtraArgs []string `json:"extraArgs,omitempty"`
	// ExtraVolumes are paths of the host that it sees.
	ExtraVolumes []Volume `json:"extraVolumes,omitempty"`
}

// Volume is a host path that a component sees.
type Volume struct {
	// Name is the volume's name in the pod.
	Name string `json:"name"`
	// HostPath is an absolute path.
	HostPath string `json:"hostPath"`
	// MountPath is the same path, unless it is given.
	MountPath string `json:"mountPath,omitempty"`
	// ReadOnly keeps it from writing there.
	ReadOnly bool `json:"readOnly,omitempty"`
}

// Etcd is a static pod on the node, unless External is set.
type Etcd struct {
	Component
	// External names an etcd that you run. bootlet then runs none, and `render` copies its files into `tls/`.
	External *ExternalEtcd `json:"external,omitempty"`
}

// ExternalEtcd names an etcd that the user runs. Render copies the files into tls/.
type ExternalEtcd struct {
	// Endpoints are its https URLs.
	Endpoints []string `json:"endpoints"`
	// CAFile holds its CA. The three paths are relative to the Cluster file.
	CAFile string `json:"caFile"`
	// CertFile holds the API server's client certificate.
	CertFile string `json:"certFile"`
	// KeyFile holds that certificate's key.
	KeyFile string `json:"keyFile"`
}

// Kubelet holds what both the system and the self-hosted kubelet start with.
type Kubelet struct {
	// ExtraArgs are whole flags. Some are [reserved](configuration.md#kubelet).
	ExtraArgs []string `json:"extraArgs,omitempty"`
	// Config holds fields of a `KubeletConfiguration`, merged over [bootlet's](../assets/kubelet.yaml).
	Config json.RawMessage `json:"config,omitempty"`
	Seat   Seat            `json:"seat,omitzero"`
}

// Seat says how patient a node is with its kubelets.
type Seat struct {
	// TrialPeriod is how long a new kubelet must stay healthy.
	TrialPeriod metav1.Duration `json:"trialPeriod,omitzero"` // 15s
	// TrialDeadline is how long one may take to answer `/healthz`, renew the Lease and start a pod. The default is twice the period.
	TrialDeadline metav1.Duration `json:"trialDeadline,omitzero"`
	// HangTimeout is how long without `/healthz` counts as a hang.
	HangTimeout metav1.Duration `json:"hangTimeout,omitzero"` // 10s
	// MaxFailures is how many failures quarantine a kubelet pod.
	MaxFailures int `json:"maxFailures,omitempty"` // 3
	// FailureWindow is the time within which they must fall.
	FailureWindow metav1.Duration `json:"failureWindow,omitzero"`
}

// Addon is a part that users may replace with their own.
type Addon struct {
	// Disabled leaves it out.
	Disabled bool `json:"disabled,omitempty"`
}

// KubeProxy is the kube-proxy add-on.
type KubeProxy struct {
	Addon
	// Config holds fields of a `KubeProxyConfiguration`, merged over bootlet's.
	Config json.RawMessage `json:"config,omitempty"`
}

// Certificates sets the lifetimes of what render issues.
type Certificates struct {
	// CALifetime is that of a new authority.
	CALifetime metav1.Duration `json:"caLifetime,omitzero"`
	// LeafLifetime is that of other certificates, from `10m` up to the authority's.
	LeafLifetime metav1.Duration `json:"leafLifetime,omitzero"`
}

// Agent configures bootlet.service.
type Agent struct {
	// MetricsAddress is the `host:port` of the Prometheus metrics.
	MetricsAddress string `json:"metricsAddress,omitempty"`
}

// Backups schedules them on every control-plane node.
type Backups struct {
	// Disabled turns the schedule off. Operations still save theirs.
	Disabled bool `json:"disabled,omitempty"`
	// Every is how often each control-plane node [saves one](backup.md#schedule), at least `10s`. `0s` means `disabled`.
	Every metav1.Duration `json:"every,omitzero"`
	// Keep is how many of the newest each node keeps, beside [older ones in tiers](backup.md#which-are-kept).
	Keep int `json:"keep,omitempty"` // 7
	// KeepOnlyNewest turns the tiers off.
	KeepOnlyNewest bool `json:"keepOnlyNewest,omitempty"`
	// Directory is an absolute path, outside `/run` and the directories that `bootlet reset` clears.
	Directory string `json:"directory,omitempty"`
	// Recipients are the age public keys to encrypt to. Without any, backups are not encrypted.
	Recipients []string `json:"recipients,omitempty"`
}

// Admission says what a host needs, beside a valid token, to become a node.
type Admission string

// The policies.
const (
	// AdmitAutomatic needs nothing more.
	AdmitAutomatic Admission = "automatic"
	// AdmitManual needs an administrator's approval.
	AdmitManual Admission = "manual"
	// AdmitPreRegistered needs a Node that someone else has created.
	AdmitPreRegistered Admission = "pre-registered"
)

// Admissions lists the policies.
func Admissions() []Admission { return []Admission{AdmitAutomatic, AdmitManual, AdmitPreRegistered} }
