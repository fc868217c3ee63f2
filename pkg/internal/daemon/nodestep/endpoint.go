package nodestep

import (
	"context"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/feature/assetdir"
	"github.com/bootlet/bootlet/pkg/internal/system/host"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/system/systemd"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// endpointTimeout leaves the API servers the time to load the certificate with the new name.
const endpointTimeout = 30 * time.Second

// useEndpoint makes this node reach the API by the next endpoint or, with none, by the control-plane nodes' addresses. A worker
// that has used the old endpoint directly goes through its API proxy from now on.
func (e *Executor) useEndpoint(ctx context.Context, next config.Cluster) error {
	own, err := kube.Config(e.Node.Path(nodestate.KubeletKubeconfig))
	if err != nil {
		return err
	}
	if next.Endpoint != "" {
		if err := waitForAPI(ctx, own, "https://"+next.Endpoint); err != nil {
			return hint.Errorf("this node cannot use the endpoint %s: %w", next.Endpoint, err).
				Fix("make it forward to port %d of the control-plane nodes, and retry", config.APIServerPort)
		}
	}
	servers, err := e.Node.ServersFile().Read()
	if err != nil {
		return err
	}
	servers.Endpoint = next.Endpoint
	if err := e.Node.ServersFile().Write(servers); err != nil || servers.Local {
		return err
	}
	if err := host.EnableProxy(ctx); err != nil {
		return err
	}
	if err := waitForAPI(ctx, own, kube.ViaProxy); err != nil {
		return err
	}
	kubeconfig, err := assetdir.NodeKubeconfig(next, nodestate.ProxyAddress)
	if err == nil {
		err = fsutil.WriteFile(e.Node.Path(nodestate.KubeletKubeconfig), kubeconfig, 0o600)
	}
	if err != nil {
		return err
	}
	return systemd.Restart(ctx, nodestate.KubeletUnit)
}

// waitForAPI waits until this cluster's API is ready at a URL, for the node's own credential.
func waitForAPI(ctx context.Context, own *rest.Config, url string) error {
	there := rest.CopyConfig(own)
	there.Host, there.Timeout = url, kube.RequestTimeout
	client, err := kubernetes.NewForConfig(there)
	if err != nil {
		return err
	}
	retry := wait.Options{Interval: poll, Timeout: endpointTimeout}
	return retry.Until(ctx, "the API at "+url, func(ctx context.Context) error { return kube.CheckReady(ctx, client) })
}
