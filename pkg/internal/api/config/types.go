// Package config defines the Cluster file: its fields, defaults and validation.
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
	// APIVersion is required, and must have the value shown.
	APIVersion string `json:"apiVersion"`
	// Kind is required, and must have the value shown.
	Kind string `json:"kind"`

	// Complete says that the file has all of the cluster's settings, so that [`upgrade --config`](upgrades.md#settings) removes what it lacks.
	Complete bool `json:"complete,omitempty"`

	// Name is the cluster's name in kubeconfigs.
	Name string `json:"name,omitempty"`
	// KubernetesVersion is a full version of a [supported minor](versions.md).
	KubernetesVersion string `json:"kubernetesVersion,omitempty"`
	// Endpoint is the `host` or `host:port` of your own load balancer for the API. Without it, clients use the node's first address.
	Endpoint string `json:"endpoint,omitempty"`
	// VirtualIP is an unused address on the control-plane nodes' link, at which [one of them serves the API](network.md#the-virtual-address).
	VirtualIP string `json:"virtualIP,omitempty"`
	// ExtraSANs are additional DNS names and IP addresses for the API server's certificate.
	ExtraSANs []string `json:"extraSANs,omitempty"`
	// ImageRepository is the repository from which the images of Kubernetes, etcd, CoreDNS and `pause` are pulled.
	ImageRepository string `json:"imageRepository,omitempty"`
	// ReleaseURL is the site from which kubelets are downloaded, at `v<version>/bin/linux/<arch>/kubelet` and its `.sha256`.
	ReleaseURL string `json:"releaseURL,omitempty"`
	// CNIReleaseURL is the site of the CNI plugins, at `<version>/cni-plugins-linux-<arch>-<version>.tgz` and its `.sha256`.
	CNIReleaseURL string `json:"cniReleaseURL,omitempty"`

	// Admission is the [policy](nodes.md#admission) for hosts that join: `automatic`, `manual` or `pre-registered`.
	Admission Admission `json:"admission,omitempty"`

	// Profile is `standard`, or `cis` for [the hardening that limits workloads](cis.md).
	Profile Profile `json:"profile,omitempty"`
	// Addons are the [optional add-ons](addons.md) to run: `metrics-server` and `local-storage`.
	Addons []string `json:"addons,omitempty"`

	ContainerRuntime ContainerRuntime `json:"containerRuntime,omitzero"`
	Access
	Firewall          Firewall  `json:"firewall,omitzero"`
	Network           Network   `json:"network,omitzero"`
	Node              Node      `json:"node,omitzero"`
	Etcd              Etcd      `json:"etcd,omitzero"`
	APIServer         Component `json:"apiServer,omitzero"`
	ControllerManager Component `json:"controllerManager,omitzero"`
	Scheduler         Component `json:"scheduler,omitzero"`
	Kubelet           Kubelet   `json:"kubelet,omitzero"`
	KubeProxy         KubeProxy `json:"kubeProxy,omitzero"`
	// CoreDNS is the built-in cluster DNS.
	CoreDNS Addon `json:"coreDNS,omitzero"`
	// PodNetwork is the built-in pod network: a bridge, routes, VXLAN and masquerading. You can [use another](network.md#another-pod-network).
	PodNetwork Addon `json:"podNetwork,omitzero"`
	// NetworkPolicy is the [enforcement of NetworkPolicy](addons.md#networkpolicy) in the built-in pod network.
	NetworkPolicy Addon        `json:"networkPolicy,omitzero"`
	Certificates  Certificates `json:"certificates,omitzero"`
	Agent         Agent        `json:"agent,omitzero"`
	Backups       Backups      `json:"backups,omitzero"`
}

// Network holds one range per address family; the first is the primary one.
type Network struct {
	// PodCIDRs are the pod ranges. Each node gets a /24 or /64, unless the controller manager's `--node-cidr-mask-size` flags are set.
	PodCIDRs []string `json:"podCIDRs,omitempty"`
	// ServiceCIDRs are the Service ranges, from /28 to /12, or /124 to /108. The API gets address 1, and DNS address 10.
	ServiceCIDRs []string `json:"serviceCIDRs,omitempty"`
	// DNSDomain is the DNS suffix of Service names.
	DNSDomain string `json:"dnsDomain,omitempty"`
}

// Node is the first node.
type Node struct {
	// Name is the first node's name. The default is converted to lower case.
	Name string `json:"name,omitempty"`
	// Addresses are the node's IP addresses, at most one IPv4 and one IPv6. The first is advertised.
	Addresses []string `json:"addresses,omitempty"`
	// RuntimeSocket is the path of the container runtime's CRI socket. Without it, bootlet detects the socket.
	RuntimeSocket string `json:"runtimeSocket,omitempty"`
	// Labels are the labels to put on the Node.
	Labels map[string]string `json:"labels,omitempty"`
	// Taints are the taints to put on the Node, each with `key`, `value` and `effect`.
	Taints []corev1.Taint `json:"taints,omitempty"`
}

// Component holds the user's additions to a control-plane pod.
type Component struct {
	// ExtraArgs are flags such as `--v=2`. A list value [adds to bootlet's](configuration.md#control-plane); any other replaces it.
	ExtraArgs []string `json:"extraArgs,omitempty"`
	// ExtraVolumes are host paths to mount into the pod.
	ExtraVolumes []Volume `json:"extraVolumes,omitempty"`
}

// Volume is a host path that is mounted into a component's pod.
type Volume struct {
	// Name is the volume's name in the pod.
	Name string `json:"name"`
	// HostPath is the absolute path on the host.
	HostPath string `json:"hostPath"`
	// MountPath is the path in the container. The default is `hostPath`.
	MountPath string `json:"mountPath,omitempty"`
	// ReadOnly mounts the volume read-only.
	ReadOnly bool `json:"readOnly,omitempty"`
}

// Etcd is a static pod on the node, unless External is set.
type Etcd struct {
	Component
	// Version is a full version of etcd 3.5 or 3.6, which you then [upgrade yourself](upgrades.md#etcd). The default follows Kubernetes.
	Version string `json:"version,omitempty"`
	// External names an etcd that you run. bootlet then runs none, and `render` copies its files into `tls/`.
	External *ExternalEtcd `json:"external,omitempty"`
}

// ExternalEtcd names an etcd that the user runs. Render copies the files into tls/.
type ExternalEtcd struct {
	// Endpoints are the https URLs of the etcd members.
	Endpoints []string `json:"endpoints"`
	// CAFile is the path of etcd's CA certificate. This path and the next two may be relative to the Cluster file.
	CAFile string `json:"caFile"`
	// CertFile is the path of the API server's client certificate for etcd.
	CertFile string `json:"certFile"`
	// KeyFile is the path of that certificate's key.
	KeyFile string `json:"keyFile"`
}

// Kubelet holds what both the system and the self-hosted kubelet start with.
type Kubelet struct {
	// ExtraArgs are additional flags for the kubelet. Some are [reserved](configuration.md#kubelet).
	ExtraArgs []string `json:"extraArgs,omitempty"`
	// Config holds fields of a `KubeletConfiguration`, merged over [bootlet's](../assets/kubelet.yaml).
	Config json.RawMessage `json:"config,omitempty"`
	Seat   Seat            `json:"seat,omitzero"`
}

// Seat holds the time limits and the failure limit that a node applies to its kubelets.
type Seat struct {
	// TrialPeriod is how long a new kubelet must stay healthy to pass its trial.
	TrialPeriod metav1.Duration `json:"trialPeriod,omitzero"`
	// TrialDeadline is how long a new kubelet may take to answer `/healthz`, renew its Lease and start a pod.
	// The default is twice `trialPeriod`.
	TrialDeadline metav1.Duration `json:"trialDeadline,omitzero"`
	// HangTimeout is how long a kubelet may fail to answer `/healthz` before it counts as hung.
	HangTimeout metav1.Duration `json:"hangTimeout,omitzero"`
	// MaxFailures is how many failures within `failureWindow` put a kubelet pod in quarantine.
	MaxFailures int `json:"maxFailures,omitempty"`
	// FailureWindow is the period over which `maxFailures` is counted.
	FailureWindow metav1.Duration `json:"failureWindow,omitzero"`
}

// Addon is a built-in add-on that users may replace with their own.
type Addon struct {
	// Disabled leaves the add-on out, so that you can install your own.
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
	// CALifetime is how long a new CA is valid.
	CALifetime metav1.Duration `json:"caLifetime,omitzero"`
	// LeafLifetime is how long other certificates are valid, from `10m` up to `caLifetime`.
	LeafLifetime metav1.Duration `json:"leafLifetime,omitzero"`
}

// Agent configures bootlet.service.
type Agent struct {
	// MetricsAddress is the `host:port` on which the agent serves Prometheus metrics.
	MetricsAddress string `json:"metricsAddress,omitempty"`
}

// Backups configures the scheduled backups of every control-plane node.
type Backups struct {
	// Disabled turns scheduled backups off. Operations still save their own backups.
	Disabled bool `json:"disabled,omitempty"`
	// Every is how often each control-plane node [saves a backup](backup.md#schedule), at least `10s`. `0s` means `disabled`.
	Every metav1.Duration `json:"every,omitzero"`
	// Keep is how many of the newest backups each node keeps, beside [older ones in tiers](backup.md#which-are-kept).
	Keep int `json:"keep,omitempty"`
	// KeepOnlyNewest turns the tiers off, so that only the newest backups are kept.
	KeepOnlyNewest bool `json:"keepOnlyNewest,omitempty"`
	// Directory is an absolute path outside `/run` and what `bootlet reset` clears, or [`s3://BUCKET/PREFIX`](backup.md#off-the-site).
	Directory string `json:"directory,omitempty"`
	// Recipients are the age public keys to encrypt to. Without any, backups are not encrypted.
	Recipients []string `json:"recipients,omitempty"`
	S3         S3       `json:"s3,omitzero"`
}

// S3 says how to reach the bucket of Backups.Directory.
type S3 struct {
	// Endpoint is the URL of the S3 server. Without it, `AWS_ENDPOINT_URL` applies, or else Amazon's.
	Endpoint string `json:"endpoint,omitempty"`
	// Region is the bucket's region. Without it, `AWS_REGION` applies, or else the server is asked.
	Region string `json:"region,omitempty"`
	// AccessKeyID and the next field are the credential. Without them, the agent's `AWS_*` variables apply.
	AccessKeyID string `json:"accessKeyID,omitempty"`
	// SecretAccessKey is that key's secret.
	SecretAccessKey string `json:"secretAccessKey,omitempty"`
	// CA is the PEM text of authorities to trust for the server, beside the node's own.
	CA string `json:"ca,omitempty"`
}

// Admission says what a host needs, beside a valid token, to become a node.
type Admission string

// The policies.
const (
	// AdmitAutomatic needs only the token.
	AdmitAutomatic Admission = "automatic"
	// AdmitManual needs an administrator's approval.
	AdmitManual Admission = "manual"
	// AdmitPreRegistered needs a Node that someone else has created.
	AdmitPreRegistered Admission = "pre-registered"
)

// Admissions lists the policies.
func Admissions() []Admission { return []Admission{AdmitAutomatic, AdmitManual, AdmitPreRegistered} }
