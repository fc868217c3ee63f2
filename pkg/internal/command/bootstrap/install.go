package bootstrap

import (
	"context"
	"runtime"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
	"github.com/bootlet/bootlet/pkg/internal/feature/assetdir"
	"github.com/bootlet/bootlet/pkg/internal/feature/install"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

func (r *run) install(ctx context.Context, step *ui.Step) error {
	unused, err := assetdir.UnusedKeys(r.AssetDir)
	if err != nil {
		return err
	}
	for _, name := range unused {
		step.Warn(r.asset(assetdir.TLSDir, name) + " is a private key that no setting names, so it is not copied to " + nodestate.PKIDir)
	}
	if err := install.Credentials(r.Node, r.AssetDir, unused...); err != nil {
		return err
	}
	err = r.Programs(ctx, step, manifest.Images(r.Cluster), func(ctx context.Context) error { return r.fetchKubelet(ctx, step) })
	if err != nil {
		return err
	}
	if err := r.Node.ServersFile().Write(nodestate.Servers{Local: true, Endpoint: r.Cluster.Endpoint}); err != nil {
		return err
	}
	if err := r.Seat(ctx, r.kubelet); err != nil {
		return err
	}
	return r.reach(nodestate.Started)
}

func (r *run) fetchKubelet(ctx context.Context, step *ui.Step) (err error) {
	version, fetcher := r.Cluster.KubernetesVersion, r.Fetcher(step, "the kubelet")
	r.kubelet = nodestate.Revision{Version: version, Args: r.Cluster.Kubelet.ExtraArgs, Config: r.Settings.KubeletConfig}
	if r.Bundle != nil {
		r.kubelet.SHA256 = r.Bundle.KubeletSHA256
	} else if earlier, found := r.Node.ProvenKubelets().Last(); found && earlier.Version == version {
		r.kubelet.SHA256 = earlier.SHA256
	} else if r.kubelet.SHA256, err = fetcher.KubeletSHA256(ctx, version, runtime.GOARCH); err != nil {
		return err
	}
	return fetcher.Kubelet(ctx, version, r.kubelet.SHA256)
}
