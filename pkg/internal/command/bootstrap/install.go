package bootstrap

import (
	"context"
	"runtime"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/artifact/store"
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
	if err := install.Credentials(r.AssetDir, unused...); err != nil {
		return err
	}
	err = r.Programs(ctx, step, manifest.Images(r.Cluster), func(ctx context.Context) error { return r.fetchKubelet(ctx, step) })
	if err != nil {
		return err
	}
	if err := nodestate.ServersFile().Write(nodestate.Servers{Local: true, Endpoint: r.Cluster.Endpoint}); err != nil {
		return err
	}
	if err := r.Seat(ctx, r.kubelet); err != nil {
		return err
	}
	return r.reach(install.Started)
}

func (r *run) fetchKubelet(ctx context.Context, step *ui.Step) (err error) {
	version, downloader := r.Cluster.KubernetesVersion, r.Downloader(step, "the kubelet")
	r.kubelet = nodestate.Revision{Version: version, Args: r.Cluster.Kubelet.ExtraArgs, Config: r.Settings.KubeletConfig}
	if r.Bundle != nil {
		r.kubelet.SHA256 = r.Bundle.KubeletSHA256
	} else if earlier, err := nodestate.ProvenKubeletsFile().Read(); err == nil && len(earlier.Revisions) > 0 && earlier.Revisions[0].Version == version {
		r.kubelet.SHA256 = earlier.Revisions[0].SHA256
	} else if r.kubelet.SHA256, err = downloader.KubeletSHA256(ctx, r.Cluster.ReleaseURL, version, runtime.GOARCH); err != nil {
		return err
	}
	return downloader.Kubelet(ctx, r.Cluster.ReleaseURL, version, runtime.GOARCH, r.kubelet.SHA256, store.New(nodestate.State()))
}
