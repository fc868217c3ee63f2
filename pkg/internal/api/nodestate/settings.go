package nodestate

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
)

// Settings are a node's own settings. Every kubelet on the host gets them, so that all register as the same node.
type Settings struct {
	Name          string            `json:"name"`
	Addresses     []string          `json:"addresses"`
	Labels        map[string]string `json:"labels,omitempty"`
	Taints        []corev1.Taint    `json:"taints,omitempty"`
	RuntimeSocket string            `json:"runtimeSocket"`
	ReleaseURL    string            `json:"releaseURL"`
	PauseImage    string            `json:"pauseImage"`
	// KubeletConfig is the node's base KubeletConfiguration.
	KubeletConfig json.RawMessage `json:"kubeletConfig"`
	// PodCIDRs are the cluster's ranges. They are empty where users bring their own pod network.
	PodCIDRs       []string    `json:"podCIDRs,omitempty"`
	Seat           config.Seat `json:"seat"`
	MetricsAddress string      `json:"metricsAddress"`
	// Proxy holds the proxy variables, as NAME=value, that downloads on this host need.
	Proxy []string `json:"proxy,omitempty"`
	// Adoption is nil on the nodes that bootlet made itself.
	Adoption *Adoption `json:"adoption,omitempty"`
}

// Adopted reports whether kubeadm made the node, so that only its kubelet is under bootlet.
func (s Settings) Adopted() bool { return s.Adoption != nil }

// Adoption holds the kubelet that an adopted node had before bootlet.
type Adoption struct {
	HostKubelet
	// Pending is a changed host kubelet that the kubelet pod is trying, until it is proven or has failed.
	Pending *HostKubelet `json:"pending,omitempty"`
}

// HostKubelet is a kubelet as the host's own unit runs it.
type HostKubelet struct {
	SHA256 string `json:"sha256"`
	// Flags leave out --config and --config-dir, whose files are merged in Config.
	Flags  []string        `json:"flags,omitempty"`
	Config json.RawMessage `json:"config"`
	// Env may hold a proxy's password.
	Env []string `json:"env,omitempty"`
}

// SettingsFile returns the state file that holds the node's Settings.
func (n Node) SettingsFile() statefile.File[Settings] {
	return statefile.File[Settings]{Dir: n.StateDirs(), Name: "node.json", Version: 1}
}

// Settings reads SettingsFile.
func (n Node) Settings() (Settings, error) { return n.SettingsFile().Read() }
