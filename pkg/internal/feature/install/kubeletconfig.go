package install

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/kubeletconfig"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/feature/preflight"
)

// baseKubeletConfig returns a node's base config: bootlet's, then what the host needs, then the user's.
func baseKubeletConfig(cluster config.Cluster, host preflight.HostInfo) (json.RawMessage, error) {
	return kubeletconfig.Build(kubeletconfig.Inputs{
		User: cluster.Kubelet.Config, Args: cluster.Kubelet.ExtraArgs,
		ClusterDNS: []string{cluster.DNSAddress()}, ClusterDomain: cluster.Network.DNSDomain,
		RuntimeSocket: host.RuntimeSocket, CgroupDriver: host.CgroupDriver, ResolvConf: host.ResolvConf, CgroupV1: host.CgroupV1,
		Production: cluster.Profile != "", Hardened: cluster.Profile == config.CIS, Memory: host.Memory,
	})
}

// NextKubeletConfig returns a node's base config after the cluster's kubelet.config has changed from that of before to that of next.
// Only the fields that this change affects differ, even if the node was set up by an earlier release.
func NextKubeletConfig(ctx context.Context, node nodestate.Node, settings nodestate.Settings, before, next config.Cluster,
) (json.RawMessage, error) {
	if bytes.Equal(before.Kubelet.Config, next.Kubelet.Config) {
		return settings.KubeletConfig, nil
	}
	before.Node.RuntimeSocket = settings.RuntimeSocket
	after := before
	after.Kubelet.Config = next.Kubelet.Config
	build := func(cluster config.Cluster) (json.RawMessage, error) {
		return baseKubeletConfig(cluster, preflight.KubeletFacts(ctx, node, cluster))
	}
	old, oldErr := build(before)
	now, nowErr := build(after)
	if err := errors.Join(oldErr, nowErr); err != nil {
		return nil, err
	}
	patch, err := jsonpatch.CreateMergePatch(old, now)
	if err != nil {
		return nil, err
	}
	return jsonpatch.MergePatch(settings.KubeletConfig, patch)
}
