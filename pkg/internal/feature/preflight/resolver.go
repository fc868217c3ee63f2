package preflight

import (
	"context"
	"net/netip"
	"os"
	"slices"
	"strings"
)

const hostResolvConf = "/etc/resolv.conf"

// resolverFiles are the host's own, then those in which local caches keep their upstreams.
func resolverFiles() []string {
	return []string{hostResolvConf, "/run/systemd/resolve/resolv.conf", "/run/NetworkManager/no-stub-resolv.conf", "/run/dnsmasq/resolv.conf"}
}

// checkResolver looks for resolvers that are not on loopback, which in a pod is the pod itself.
func (in *inspection) checkResolver(_ context.Context, f *findings) {
	files := resolverFiles()
	if chosen := in.kubelet.ResolvConf; chosen != nil {
		if *chosen == "" {
			in.facts.NoUpstream = true
			f.otherwise("none, as kubelet.config.resolvConf asks")
			return
		}
		if files = []string{*chosen}; !in.exists(*chosen) {
			f.fail("kubelet.config.resolvConf names "+*chosen+", which does not exist", "create the file, or remove that setting")
			return
		}
	}
	for _, file := range files {
		if servers := nameservers(in.read(file)); len(servers) > 0 && !slices.ContainsFunc(servers, isLocal) {
			in.facts.ResolvConf = file
			f.otherwise(strings.Join(servers, ", ") + " from " + file)
			return
		}
	}
	// With a file that is missing, the kubelet starts no pod at all.
	if in.facts.ResolvConf = files[0]; !in.exists(files[0]) {
		in.facts.ResolvConf = os.DevNull
	}
	in.facts.NoUpstream = true
	f.warn(files[0]+" lists no resolver, or one on loopback, where pods cannot reach it: CoreDNS will answer only for the cluster",
		"list reachable resolvers in a file, and name it in kubelet.config.resolvConf")
}

func nameservers(resolvConf string) []string {
	var servers []string
	for line := range strings.Lines(resolvConf) {
		if fields := strings.Fields(line); len(fields) > 1 && fields[0] == "nameserver" {
			servers = append(servers, fields[1])
		}
	}
	return servers
}

func isLocal(server string) bool {
	address, _ := netip.ParseAddr(server)
	return address.IsLoopback() || address.IsUnspecified()
}
