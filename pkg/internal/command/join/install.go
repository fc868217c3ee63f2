package join

import (
	"context"
	"fmt"
	"runtime"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/artifact/peer"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// install puts the list of servers, the programs, the images and the state files on the host. It starts no kubelet.
func (j *joiner) install(ctx context.Context, step *ui.Step) error {
	if err := j.writeServerList(ctx, step); err != nil {
		return err
	}
	if err := j.fetchAccess(ctx, step); err != nil {
		return err
	}
	images := []string{j.Settings.PauseImage}
	if j.ControlPlane {
		images = manifest.Images(j.Cluster)
	}
	if j.keepsSettings {
		if err := j.updateReleaseURLs(ctx); err != nil {
			return err
		}
		// The node keeps its own kubelet, which may have been rolled forward since it joined.
		return j.InstallMissing(ctx, step, images)
	}
	kubelet := nodestate.Revision{Config: j.Settings.KubeletConfig}
	err := j.InstallPrograms(ctx, step, images, func(ctx context.Context) error { return j.fetchKubelet(ctx, step, &kubelet) })
	if err != nil {
		return err
	}
	return j.WriteNodeState(ctx, kubelet)
}

// fetchAccess gets the cluster's registries and proxy, of which a worker's token could read only the names.
func (j *joiner) fetchAccess(ctx context.Context, step *ui.Step) error {
	if j.ControlPlane || !j.Cluster.HasAccessSettings() {
		return nil
	}
	polling := wait.Options{Interval: slowPoll, Timeout: j.Timeout, OnRetry: step.SetWaitReason}
	err := polling.Until(ctx, "the cluster's registries and proxy", func(ctx context.Context) (err error) {
		j.Cluster.Access, err = peer.NodeClient(j.Node).Access(ctx)
		return err
	})
	if err != nil {
		return err
	}
	if variables := j.Cluster.Proxy.Variables(); variables != nil {
		j.Settings.Proxy = variables
	}
	// A node that keeps its settings changes them only in an Operation.
	if j.keepsSettings {
		return nil
	}
	j.setup.Cluster.Access = j.Cluster.Access
	return j.Node.SetupFile().Write(j.setup)
}

// writeServerList stores the API proxy's first list of servers. The agent updates it from then on.
func (j *joiner) writeServerList(ctx context.Context, step *ui.Step) error {
	ctx, cancel := context.WithTimeout(ctx, j.Timeout)
	defer cancel()
	var addresses []string
	err := j.requestAsNode(ctx, step, "the list of API servers", func(ctx context.Context, client kubernetes.Interface) error {
		list, err := client.CoreV1().ConfigMaps(names.Namespace).Get(ctx, names.ServersConfigMap, metav1.GetOptions{})
		if err == nil {
			addresses, err = nodestate.ParseServers(list)
		}
		return err
	})
	if err != nil {
		return err
	}
	return j.Node.ServersFile().Write(nodestate.Servers{
		Addresses: addresses, Endpoint: j.Cluster.Endpoint, Local: slices.Contains(addresses, j.Cluster.AdvertiseAddress()),
	})
}

// fetchKubelet gets the kubelet that a control-plane node has last proven, and not one that a rollout may be trying.
func (j *joiner) fetchKubelet(ctx context.Context, step *ui.Step, kubelet *nodestate.Revision) error {
	fetcher := j.Fetcher(step, "the kubelet")
	var proven peer.ProvenKubelet
	what := fmt.Sprintf("a control-plane node to name its kubelet, on port %d", nodestate.PeerPort)
	polling := wait.Options{Interval: slowPoll, Timeout: j.Timeout, OnRetry: step.SetWaitReason}
	err := polling.Until(ctx, what, func(ctx context.Context) (err error) {
		proven, err = fetcher.Peers.ProvenKubelet(ctx)
		return err
	})
	if err != nil {
		return err
	}
	kubelet.Version, kubelet.SHA256, kubelet.Args = proven.Version, proven.SHA256, proven.Args
	switch {
	case proven.Arch == runtime.GOARCH:
	case j.Bundle != nil:
		// The control plane's kubelet is of no use here. A rollout can still bring this node another.
		kubelet.Version, kubelet.SHA256 = j.Bundle.KubernetesVersion, j.Bundle.KubeletSHA256
	default:
		if kubelet.SHA256, err = fetcher.KubeletSHA256(ctx, proven.Version, runtime.GOARCH); err != nil {
			return err
		}
	}
	return fetcher.Kubelet(ctx, kubelet.Version, kubelet.SHA256)
}
