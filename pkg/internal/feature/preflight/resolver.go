package preflight

import (
	"context"
	"os"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/api/kubeletconfig"
)

const hostResolvConf = "/etc/resolv.conf"

// resolverFiles returns the host's resolv.conf, then the files in which local DNS caches list their upstream servers.
func resolverFiles() []string {
	return []string{hostResolvConf, "/run/systemd/resolve/resolv.conf", "/run/NetworkManager/no-stub-resolv.conf", "/run/dnsmasq/resolv.conf"}
}

// checkResolver chooses the resolv.conf for pods: the first that lists no server on loopback, which in a pod is the pod itself.
func (in *inspection) checkResolver(_ context.Context, f *findings) {
	files := resolverFiles()
	if chosen := in.kubelet.ResolvConf; chosen != nil {
		if *chosen == "" {
			in.info.NoUpstream = true
			f.okIfEmpty("none, as kubelet.config.resolvConf asks")
			return
		}
		files = []string{*chosen}
		if !in.exists(*chosen) {
			f.fail("kubelet.config.resolvConf names "+*chosen+", which does not exist", "create the file, or remove that setting")
			return
		}
	}
	for _, file := range files {
		if servers := kubeletconfig.UpstreamResolvers(in.readFile(file)); len(servers) > 0 {
			in.info.ResolvConf = file
			f.okIfEmpty(strings.Join(servers, ", ") + " from " + file)
			return
		}
	}
	in.info.ResolvConf = files[0]
	// If its resolv.conf is missing, the kubelet starts no pod at all.
	if !in.exists(files[0]) {
		in.info.ResolvConf = os.DevNull
	}
	in.info.NoUpstream = true
	f.warn(files[0]+" lists no resolver, or one on loopback, where pods cannot reach it: CoreDNS will answer only for the cluster",
		"list reachable resolvers in a file, and name it in kubelet.config.resolvConf")
}
