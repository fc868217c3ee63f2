// Package kubeletconfig builds a kubelet's config, and refuses the flags and settings that users may not change.
package kubeletconfig

import (
	"encoding/json"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"sigs.k8s.io/yaml"

	"github.com/bootlet/bootlet/assets"
)

// Inputs are the values from which Build makes a node's config. An empty one leaves the kubelet's default.
type Inputs struct {
	// User is a KubeletConfiguration, or part of one.
	User json.RawMessage
	// Args are the kubelet's extra flags.
	Args          []string
	ClusterDNS    []string
	ClusterDomain string
	// RuntimeSocket is a path.
	RuntimeSocket string
	CgroupDriver  string
	ResolvConf    string
	CgroupV1      bool
	// Production adds the defaults of every profile, and Hardened those of cis. Memory is the host's, in bytes.
	Production, Hardened bool
	Memory               uint64
}

// hostFields are the fields of a KubeletConfiguration that depend on the host and the cluster.
type hostFields struct {
	ClusterDNS      []string `json:"clusterDNS,omitempty"`
	ClusterDomain   string   `json:"clusterDomain,omitempty"`
	RuntimeEndpoint string   `json:"containerRuntimeEndpoint,omitempty"`
	CgroupDriver    string   `json:"cgroupDriver,omitempty"`
	ResolvConf      string   `json:"resolvConf,omitempty"`
	FailCgroupV1    *bool    `json:"failCgroupV1,omitempty"`
}

// Build returns a node's KubeletConfiguration: the base config, with the host's fields, the profile's and the user's merged over it.
// It adds back the kubelet's defaults that the user's values would drop.
func Build(in Inputs) (json.RawMessage, error) {
	user, err := validateConfig(in.User, refuseAmbiguous)
	if err != nil {
		return nil, err
	}
	host := hostFields{
		ClusterDNS:    in.ClusterDNS,
		ClusterDomain: in.ClusterDomain,
		CgroupDriver:  in.CgroupDriver,
		ResolvConf:    in.ResolvConf,
	}
	if in.RuntimeSocket != "" {
		host.RuntimeEndpoint = "unix://" + strings.TrimPrefix(in.RuntimeSocket, "unix://")
	}
	if in.CgroupV1 {
		host.FailCgroupV1 = new(false)
	}
	merged, err := yaml.YAMLToJSON(assets.MustRead("kubelet.yaml"))
	if err != nil {
		return nil, err
	}
	if merged, err = applyPatch(merged, host); err != nil {
		return nil, err
	}
	if merged, err = applyPatch(merged, in.profileDefaults(user)); err != nil {
		return nil, err
	}
	if merged, err = jsonpatch.MergePatch(merged, user); err != nil {
		return nil, err
	}
	return Settings{in.Args, merged}.ConfigWithDefaults(Settings{})
}

// applyPatch encodes patch as JSON, and applies it to config as a merge patch.
func applyPatch[T any](config json.RawMessage, patch T) (json.RawMessage, error) {
	data, err := json.Marshal(patch)
	if err != nil {
		return nil, err
	}
	return jsonpatch.MergePatch(config, data)
}
