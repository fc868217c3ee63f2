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

func (r *run) install(ctx context.Context, step *ui.Step) error {
	if err := r.rememberServers(ctx, step); err != nil {
		return err
	}
	images := []string{r.Settings.PauseImage}
	if r.ControlPlane {
		images = manifest.Images(r.Cluster)
	}
	if r.keepsSettings {
		if err := r.updateReleaseURLs(ctx); err != nil {
			return err
		}
		// The node keeps its own kubelet, which may have been rolled forward since it joined.
		return r.Pull(ctx, step, images)
	}
	kubelet := nodestate.Revision{Config: r.Settings.KubeletConfig}
	err := r.Programs(ctx, step, images, func(ctx context.Context) error { return r.fetchKubelet(ctx, step, &kubelet) })
	if err != nil {
		return err
	}
	return r.Seat(ctx, kubelet)
}

// rememberServers gives the proxy its first list. The agent keeps it up from then on.
func (r *run) rememberServers(ctx context.Context, step *ui.Step) error {
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	var addresses []string
	err := r.asNode(ctx, step, "the list of API servers", func(ctx context.Context, client kubernetes.Interface) error {
		list, err := client.CoreV1().ConfigMaps(names.Namespace).Get(ctx, names.ServersConfigMap, metav1.GetOptions{})
		if err == nil {
			addresses, err = nodestate.ParseServers(list)
		}
		return err
	})
	if err != nil {
		return err
	}
	return r.Node.ServersFile().Write(nodestate.Servers{
		Addresses: addresses, Endpoint: r.Cluster.Endpoint, Local: slices.Contains(addresses, r.Cluster.AdvertiseAddress()),
	})
}

// fetchKubelet takes what a control-plane node has last proven, and not what a rollout may be trying.
func (r *run) fetchKubelet(ctx context.Context, step *ui.Step, kubelet *nodestate.Revision) error {
	fetcher := r.Fetcher(step, "the kubelet")
	var proven peer.Proven
	what := fmt.Sprintf("a control-plane node to name its kubelet, on port %d", nodestate.DepotPort)
	err := wait.Options{Interval: retry, Timeout: r.Timeout, Note: step.Note}.Until(ctx, what, func(ctx context.Context) (err error) {
		proven, err = fetcher.Peers.Proven(ctx)
		return err
	})
	if err != nil {
		return err
	}
	kubelet.Version, kubelet.SHA256, kubelet.Args = proven.Version, proven.SHA256, proven.Args
	switch {
	case proven.Arch == runtime.GOARCH:
	case r.Bundle != nil:
		// The control plane's kubelet is of no use here. A rollout can still bring this node another.
		kubelet.Version, kubelet.SHA256 = r.Bundle.KubernetesVersion, r.Bundle.KubeletSHA256
	default:
		if kubelet.SHA256, err = fetcher.KubeletSHA256(ctx, proven.Version, runtime.GOARCH); err != nil {
			return err
		}
	}
	return fetcher.Kubelet(ctx, kubelet.Version, kubelet.SHA256)
}
