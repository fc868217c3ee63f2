package agent

import (
	"context"
	"errors"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/daemon/selfupgrade"
	"github.com/bootlet/bootlet/pkg/internal/feature/install"
	"github.com/bootlet/bootlet/pkg/internal/system/containerd"
	"github.com/bootlet/bootlet/pkg/internal/system/host"
	"github.com/bootlet/bootlet/pkg/internal/system/nft"
)

// reportHostSettings puts in the node's report what an Operation needs to know of the host, and finds the label that says whether
// its kernel can enforce NetworkPolicy.
func (a *agent) reportHostSettings() {
	upgrade := selfupgrade.LastUpgrade(a.node, a.currentReport().Bootlet)
	a.updateReport(func(n *report.Node) { n.Bootlet = upgrade })
	setup, err := a.node.Setup()
	if err != nil || setup.Role() == nodestate.Blank {
		return
	}
	label := ""
	if setup.Cluster.EnforcesNetworkPolicy() {
		if label = names.NetworkPolicySupported; nft.CheckQueue() != nil {
			label = names.NetworkPolicyUnsupported
		}
	}
	var runtime *config.RuntimeVersions
	own := containerd.Installation{Node: a.node}
	if versions, found := own.Versions(); found && own.Exists() {
		runtime = &versions
	}
	a.updateReport(func(n *report.Node) {
		n.SettingsDigest, n.Runtime, a.policyLabel = setup.Cluster.NodeSettings().Digest(), runtime, label
	})
}

// repairControlPlaneFiles keeps the files that the control plane's pods read current, and etcd's directory its user's.
func (a *agent) repairControlPlaneFiles(ctx context.Context) error {
	setup, err := a.node.Setup()
	if err != nil || setup.Role() != nodestate.ControlPlane || setup.Cluster.Profile == "" {
		return nil //nolint:nilerr // the checks report a damaged setup
	}
	err = install.WriteControlPlaneFiles(a.node)
	if a.node.Has(nodestate.EtcdManifest) && a.node.Has(nodestate.EtcdMemberDir) {
		err = errors.Join(err, host.GiveToEtcdUser(ctx, a.node.Path(nodestate.EtcdDataDir)))
	}
	return err
}
