package config

import (
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// maxSANBytes keeps the API server's certificate within the 64 KiB that some TLS clients accept.
const maxSANBytes = 48 << 10

// checkHosts refuses the names, addresses and ports that are well formed but cannot be reached.
func (c Cluster) checkHosts(p *problems) {
	checkHost := func(field, host string) {
		if problem := hostProblem(host); problem != "" {
			p.add(field, "%q %s", host, problem)
		}
	}
	checkURLHost := func(field, text string) {
		u, err := url.Parse(text)
		if err != nil {
			return
		}
		checkHost(field, u.Hostname())
		if _, ok := splitHostPort(u.Host); u.Port() != "" && !ok {
			p.add(field, "%s is not a port; use one from 1 to 65535", u.Port())
		}
	}
	endpoint, _ := splitHostPort(c.Endpoint)
	checkHost("endpoint", endpoint)
	c.checkEndpointAddress(p, endpoint)
	size := 0
	for i, san := range c.ExtraSANs {
		checkHost(itemPath("extraSANs", i), san)
		size += len(san)
	}
	if size > maxSANBytes {
		p.add("extraSANs", "so many names make a certificate that clients refuse; give at most %d KiB, or use a wildcard", maxSANBytes>>10)
	}
	checkURLHost("imageRepository", "//"+c.ImageRepository)
	checkURLHost("releaseURL", c.ReleaseURL)
	checkURLHost("cniReleaseURL", c.CNIReleaseURL)
	if c.Etcd.External != nil {
		for i, text := range c.Etcd.External.Endpoints {
			checkURLHost(itemPath("etcd.external.endpoints", i), text)
		}
	}
	metrics, _ := splitHostPort(c.Agent.MetricsAddress)
	checkHost("agent.metricsAddress", metrics)
	if hasLongLabel(c.Network.DNSDomain) {
		checkHost("network.dnsDomain", c.Network.DNSDomain)
	}
}

// hostProblem returns why host cannot be a DNS name although its characters are valid, or "". It is "" for an IP address.
func hostProblem(host string) string {
	_, notAddress := netip.ParseAddr(host)
	lastLabel := host[strings.LastIndex(host, ".")+1:]
	switch {
	case notAddress == nil || lastLabel == "":
		return ""
	case strings.Trim(lastLabel, "0123456789") == "":
		return "is neither an IP address nor a DNS name; write four numbers from 0 to 255, with no leading zeros"
	case hasLongLabel(host):
		return "is not a DNS name; use at most 63 characters between dots"
	}
	return ""
}

func hasLongLabel(name string) bool {
	return slices.ContainsFunc(strings.Split(name, "."), func(label string) bool { return len(label) > validation.DNS1123LabelMaxLength })
}

// checkEndpointAddress refuses an endpoint IP that nodes cannot reach. It accepts loopback: each node may run its own balancer.
func (c Cluster) checkEndpointAddress(p *problems, host string) {
	address, err := netip.ParseAddr(host)
	if err != nil {
		return
	}
	if !address.IsGlobalUnicast() && !address.IsLoopback() {
		p.add("endpoint", "nodes cannot connect to %s; give the address of your balancer, or leave it out", address)
	}
	for _, text := range slices.Concat(c.Network.PodCIDRs, c.Network.ServiceCIDRs) {
		if prefix, err := netip.ParsePrefix(text); err == nil && prefix.Contains(address.Unmap()) {
			p.add("endpoint", "%s is in the cluster's own range %s, which needs the API to work; move one of them", address, prefix)
		}
	}
}

// checkMetricsPort refuses a metrics port that another component listens on.
func (c Cluster) checkMetricsPort(p *problems) {
	users := map[string]string{
		"2379": "etcd", "2380": "etcd", "2381": "etcd", "6443": "the API server", "6444": "the API proxy",
		"10248": "the kubelet", "10250": "the kubelet", "10257": "the controller manager", "10259": "the scheduler",
		"10271": "bootlet's file server", "10273": "kube-network-policies",
	}
	if !c.KubeProxy.Disabled {
		users["10249"], users["10256"] = "kube-proxy", "kube-proxy"
	}
	if _, port, err := net.SplitHostPort(c.Agent.MetricsAddress); err == nil && users[port] != "" {
		p.add("agent.metricsAddress", "%s listens on port %s; choose another, such as 10270", users[port], port)
	}
}
