// Package install installs what every node needs on a host, whether the node starts a cluster or joins one:
// programs, images, keys and settings.
package install

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/kubernetes"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/artifact/bundle"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
	"github.com/bootlet/bootlet/pkg/internal/feature/health"
	"github.com/bootlet/bootlet/pkg/internal/feature/preflight"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// Host is a host that has passed its preflight checks, with all that is needed to install a node on it.
type Host struct {
	Node     nodestate.Node
	Cluster  config.Cluster
	HostInfo preflight.HostInfo
	Settings nodestate.Settings
	// Runtime is the client of the container runtime. The caller closes it.
	Runtime *cri.Client
	// Bundle, if set, takes the place of registries and release sites.
	Bundle *bundle.Bundle

	controlPlane bool
}

// Preflight runs the preflight checks on h.Node, and fills in the other fields if they pass. It changes nothing on the host.
func (h *Host) Preflight(ctx context.Context, step *ui.Step, cluster config.Cluster, role preflight.Role, ca []byte) (err error) {
	if record := h.Node.StandDown(); record != nil && role != preflight.Returning {
		return hint.Errorf("%s", record.Problem()).Fix("%s", nodestate.StandDownFix)
	}
	report := preflight.Run(ctx, h.Node, cluster, role, ca)
	for _, warning := range report.Warnings() {
		step.Warn(warning)
	}
	if err := report.Err(); err != nil {
		return err
	}
	h.Cluster, h.HostInfo, h.controlPlane = cluster, report.HostInfo, role != preflight.Worker
	if h.Settings, err = nodeSettings(cluster, report.HostInfo); err != nil {
		return err
	}
	h.Runtime, err = cri.Dial(h.Settings.RuntimeSocket)
	return err
}

// nodeSettings combines the cluster's config and what preflight found into the settings that the node stores.
func nodeSettings(cluster config.Cluster, host preflight.HostInfo) (nodestate.Settings, error) {
	kubeletConfig, err := baseKubeletConfig(cluster, host)
	settings := nodestate.Settings{
		Name: cluster.Node.Name, Addresses: cluster.Node.Addresses, Labels: cluster.Node.Labels, Taints: cluster.Node.Taints,
		RuntimeSocket: host.RuntimeSocket, ReleaseURL: cluster.ReleaseURL, PauseImage: manifest.PauseImage(cluster),
		KubeletConfig: kubeletConfig, Seat: cluster.Kubelet.Seat, MetricsAddress: cluster.Agent.MetricsAddress, Proxy: host.Proxy,
	}
	if !cluster.PodNetwork.Disabled {
		settings.PodCIDRs = cluster.Network.PodCIDRs
	}
	return settings, err
}

// StopContainers stops the chosen containers of kube-system through the runtime, since a kubelet does not always stop them.
func (h Host) StopContainers(ctx context.Context, chosen func(cri.Container) bool) error {
	return h.stopWithin(ctx, 5*time.Second, chosen)
}

func (h Host) stopWithin(ctx context.Context, grace time.Duration, chosen func(cri.Container) bool) error {
	containers, err := h.Runtime.Containers(ctx, names.Namespace)
	for _, c := range containers {
		if c.Running && chosen(c) {
			err = errors.Join(err, h.Runtime.Stop(ctx, c.ID, grace))
		}
	}
	return err
}

// LabelControlPlane sets the control-plane role and the configured labels on the Node. It needs an
// administrator's client, since a kubelet may not set a role label on its own Node.
func (h Host) LabelControlPlane(ctx context.Context, admin kubernetes.Interface) error {
	labels := map[string]string{names.ControlPlaneLabel: ""}
	maps.Copy(labels, h.Settings.Labels)
	return kube.LabelNode(ctx, admin, h.Settings.Name, labels)
}

// ProbePod returns what runs the checks of a pod on this host. The client needs only a node's rights.
func (h Host) ProbePod(client kubernetes.Interface) health.ProbePod {
	return health.ProbePod{Host: health.Host{Node: h.Node, Settings: h.Settings, Client: client}, Runtime: h.Runtime}
}

// StopControlPlane stops the containers of the control plane, the controller and the kubelet pod, and with withEtcd those of etcd.
// Only etcd gets a grace period. An API server would spend it waiting for clients that have no other server to move to.
func (h Host) StopControlPlane(ctx context.Context, withEtcd bool) error {
	components := append(names.ControlPlane(), names.Kubelet, names.Controller)
	err := h.stopWithin(ctx, 0, func(c cri.Container) bool { return slices.Contains(components, c.Name) })
	return errors.Join(err, h.StopContainers(ctx, func(c cri.Container) bool {
		return withEtcd && c.Name == "etcd" && strings.HasPrefix(c.PodName, "etcd-")
	}))
}
