package nodestep

import (
	"cmp"
	"context"
	"errors"
	"reflect"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/artifact/peer"
	"github.com/bootlet/bootlet/pkg/internal/feature/install"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/system/nft"
	"github.com/bootlet/bootlet/pkg/internal/system/systemd"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// applySettings brings this host to the next settings: its runtime, kernel settings, firewall, pod network and way to the API,
// and the base config of its next kubelet pod.
// The agent's jobs read the settings at its start. So if they change, the agent restarts, and the next one finishes the step.
func (e *Executor) applySettings(ctx context.Context, spec v1alpha1.NodeStepSpec) error {
	setup, err := e.Node.Setup()
	if err != nil {
		return err
	}
	next, err := e.nextOnThisNode(ctx, setup)
	if err != nil {
		return err
	}
	before, settings := setup.Cluster, hostSettings(e.Settings, setup.Cluster, next)
	if settings.KubeletConfig, err = install.NextKubeletConfig(ctx, e.Node, e.Settings, before, next); err != nil {
		return err
	}
	if before.Endpoint != next.Endpoint || e.Node.Servers().Endpoint != next.Endpoint {
		if err := e.useEndpoint(ctx, next); err != nil {
			return err
		}
	}
	changesNetwork := (len(settings.PodCIDRs) == 0) != (len(e.Settings.PodCIDRs) == 0)
	if changesNetwork {
		if err := e.checkNetworkChange(ctx, next.PodNetwork.Disabled); err != nil {
			return err
		}
	}
	if err := e.updateRuntime(ctx, spec, install.Host{Node: e.Node, Cluster: next, Settings: settings}); err != nil {
		return err
	}
	if err := e.pullPolicyImage(ctx, next); err != nil {
		return err
	}
	if err := updateHost(ctx, before, next); err != nil {
		return err
	}
	if changesNetwork {
		if err := fsutil.WriteFile(e.Node.Path(networkChangeMarker), nil, 0o600); err != nil {
			return err
		}
	}
	setup.Cluster = before.WithNodeSettings(next)
	// The setup is written last, since a change of the proxy is found by comparing with it.
	if err := e.Node.SettingsFile().Write(settings); err != nil {
		return err
	}
	if err := e.Node.SetupFile().Write(setup); err != nil {
		return err
	}
	if !reflect.DeepEqual(settings, e.Settings) || before.NodeSettings().Digest() != next.NodeSettings().Digest() {
		return cmp.Or(systemd.Restart(ctx, nodestate.AgentUnit), errors.New("the agent has not restarted"))
	}
	return e.finishNetworkChange(ctx)
}

// nextOnThisNode returns this node's settings, with the versions and the NodeSettings that the Operation is applying.
func (e *Executor) nextOnThisNode(ctx context.Context, setup nodestate.SetupState) (config.Cluster, error) {
	read := e.nextSharedSettings
	if setup.Role() == nodestate.ControlPlane {
		read = e.nextSettings
	}
	next, err := read(ctx)
	own := setup.Cluster.WithNodeSettings(next)
	own.KubernetesVersion = next.KubernetesVersion
	return own, err
}

// nextSharedSettings is nextSettings for a worker. Earlier steps have put them in the ConfigMap and on the control-plane nodes.
func (e *Executor) nextSharedSettings(ctx context.Context) (next config.Cluster, err error) {
	client, err := kube.Client(e.Node.Path(nodestate.KubeletKubeconfig))
	if err != nil {
		return next, err
	}
	err = wait.Until(ctx, "the cluster's settings", poll, nil, func(ctx context.Context) (err error) {
		if next, err = kube.SharedSettings(ctx, client); err == nil && next.HasAccessSettings() {
			next.Access, err = peer.NodeClient(e.Node).Access(ctx)
		}
		return err
	})
	return next, err
}

// hostSettings returns a node's Settings after its cluster's have changed from before to next.
func hostSettings(settings nodestate.Settings, before, next config.Cluster) nodestate.Settings {
	if settings.PodCIDRs = next.Network.PodCIDRs; next.PodNetwork.Disabled {
		settings.PodCIDRs = nil
	}
	settings.Seat, settings.MetricsAddress = next.Kubelet.Seat, next.Agent.MetricsAddress
	// A proxy that came from the environment at the node's set-up stays until the cluster names one.
	if before.Proxy.URL != "" || next.Proxy.URL != "" {
		settings.Proxy = next.Proxy.Variables()
	}
	return settings
}

// updateHost makes the changes to the kernel that no job of the agent makes.
func updateHost(ctx context.Context, before, next config.Cluster) error {
	if before.EnforcesNetworkPolicy() && !next.EnforcesNetworkPolicy() {
		if err := nft.RemoveTable(nft.PolicyTable); err != nil {
			return err
		}
	}
	if before.Profile == next.Profile {
		return nil
	}
	return install.SetKernel(ctx, next)
}
