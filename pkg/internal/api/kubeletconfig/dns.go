package kubeletconfig

import (
	"encoding/json"
	"net/netip"
	"strings"
)

// DNS is how a kubelet sets up name resolution in pods.
type DNS struct {
	// Servers and Domain are the cluster's DNS.
	Servers []string `json:"clusterDNS"`
	Domain  string   `json:"clusterDomain"`
	// ResolvConf is the host's file that pods with dnsPolicy Default get, as CoreDNS does. It is empty for none.
	ResolvConf string `json:"resolvConf"`
}

// DNS returns the kubelet's DNS settings. A flag overrides the config, as in the kubelet.
func (s Settings) DNS() DNS {
	dns := DNS{ResolvConf: "/etc/resolv.conf"}
	_ = json.Unmarshal(s.Config, &dns) // what cannot be read is not set
	if s.Flags.Has("cluster-dns") {
		dns.Servers = s.Flags.List("cluster-dns")
	}
	if domain, given := s.Flags.Get("cluster-domain"); given {
		dns.Domain = domain
	}
	if file, given := s.Flags.Get("resolv-conf"); given {
		dns.ResolvConf = file
	}
	return dns
}

// UpstreamResolvers returns the servers of a resolv.conf, or none if one is on loopback, which in a pod is the pod itself.
func UpstreamResolvers(resolvConf string) []string {
	var servers []string
	for line := range strings.Lines(resolvConf) {
		fields := strings.Fields(line)
		if len(fields) < 2 || fields[0] != "nameserver" {
			continue
		}
		if address, _ := netip.ParseAddr(fields[1]); address.IsLoopback() || address.IsUnspecified() {
			return nil
		}
		servers = append(servers, fields[1])
	}
	return servers
}
