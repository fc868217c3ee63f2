package config

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
)

// NodeSettings are the settings that can change in a running cluster, and that each node applies to its own host.
type NodeSettings struct {
	Profile       Profile
	Firewall      Firewall
	PodNetwork    Addon
	NetworkPolicy Addon
	Access        Access
	Endpoint      string
	// Kubelet has no flags, which are in the kubelet's DaemonSet.
	Kubelet            Kubelet
	Agent              Agent
	KubeProxy, CoreDNS Addon
}

// NodeSettings returns that part of the cluster's settings.
func (c Cluster) NodeSettings() NodeSettings {
	return NodeSettings{
		Profile: c.Profile, Firewall: c.Firewall, PodNetwork: c.PodNetwork, NetworkPolicy: c.NetworkPolicy, Access: c.Access,
		Endpoint: c.Endpoint, Kubelet: Kubelet{Config: c.Kubelet.Config, Seat: c.Kubelet.Seat}, Agent: c.Agent,
		KubeProxy: c.KubeProxy.Addon, CoreDNS: c.CoreDNS,
	}
}

// WithNodeSettings returns the cluster with the NodeSettings and the container runtime of next. The sites to download from stay.
func (c Cluster) WithNodeSettings(next Cluster) Cluster {
	c.Profile, c.Firewall, c.Access = next.Profile, next.Firewall, next.Access
	c.PodNetwork, c.NetworkPolicy = next.PodNetwork, next.NetworkPolicy
	c.Endpoint, c.Agent, c.KubeProxy.Addon, c.CoreDNS = next.Endpoint, next.Agent, next.KubeProxy.Addon, next.CoreDNS
	c.Kubelet.Config, c.Kubelet.Seat = next.Kubelet.Config, next.Kubelet.Seat
	runtime := next.ContainerRuntime
	runtime.ContainerdReleaseURL, runtime.RuncReleaseURL = c.ContainerRuntime.ContainerdReleaseURL, c.ContainerRuntime.RuncReleaseURL
	c.ContainerRuntime = runtime
	return c
}

// Digest identifies the settings in a node's report, which many can read. So it leaves out the passwords.
func (s NodeSettings) Digest() string {
	s.Access.Proxy.URL = withoutUser(s.Access.Proxy.URL)
	s.Access.Registries = slices.Clone(s.Access.Registries)
	for i := range s.Access.Registries {
		s.Access.Registries[i].Password = ""
	}
	data, _ := json.Marshal(s) // it has only text and lists
	return fmt.Sprintf("%.6x", sha256.Sum256(data))
}
