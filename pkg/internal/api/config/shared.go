package config

import "net/url"

// SharedKey is the key of the ConfigMap that holds a Cluster's Shared part, as JSON.
const SharedKey = "cluster.json"

// Shared returns the settings that a worker needs. Any token may read them, so they leave out what may hold a secret:
// the components' flags, the passwords in URLs, and most of Access.
func (c Cluster) Shared() Cluster {
	runtime := c.ContainerRuntime
	runtime.ContainerdReleaseURL, runtime.RuncReleaseURL = withoutUser(runtime.ContainerdReleaseURL), withoutUser(runtime.RuncReleaseURL)
	return Cluster{
		APIVersion: c.APIVersion, Kind: c.Kind, Name: c.Name, KubernetesVersion: c.KubernetesVersion, Endpoint: c.Endpoint,
		ImageRepository: c.ImageRepository, ReleaseURL: withoutUser(c.ReleaseURL), CNIReleaseURL: withoutUser(c.CNIReleaseURL),
		Network: c.Network, Kubelet: Kubelet{Config: c.Kubelet.Config, Seat: c.Kubelet.Seat}, KubeProxy: KubeProxy{Addon: c.KubeProxy.Addon},
		CoreDNS: c.CoreDNS, PodNetwork: c.PodNetwork, Agent: c.Agent,
		Profile: c.Profile, Addons: c.Addons, ContainerRuntime: runtime, Firewall: c.Firewall, NetworkPolicy: c.NetworkPolicy,
		Access: c.accessNames(),
	}
}

func withoutUser(text string) string {
	u, err := url.Parse(text)
	if err != nil {
		return ""
	}
	u.User = nil
	return u.String()
}
