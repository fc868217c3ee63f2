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

// install puts the keys, programs, images and state files on the host. It starts nothing.
func (b *bootstrapper) install(ctx context.Context, step *ui.Step) error {
	unused, err := assetdir.UnusedKeys(b.AssetDir)
	if err != nil {
		return err
	}
	for _, name := range unused {
		step.Warn(b.assetPath(assetdir.TLSDir, name) + " is a private key that no setting names, so it is not copied to " + nodestate.PKIDir)
	}
	if err := install.CopyCredentials(b.Node, b.AssetDir, unused...); err != nil {
		return err
	}
	err = b.InstallPrograms(ctx, step, manifest.Images(b.Cluster), func(ctx context.Context) error { return b.fetchKubelet(ctx, step) })
	if err != nil {
		return err
	}
	if err := b.Node.ServersFile().Write(nodestate.Servers{Local: true, Endpoint: b.Cluster.Endpoint}); err != nil {
		return err
	}
	if err := b.WriteNodeState(ctx, b.kubelet); err != nil {
		return err
	}
	return b.writePhase(nodestate.Started)
}

// fetchKubelet gets the kubelet of the cluster's version. Its checksum comes from the bundle, an earlier attempt or the release site.
func (b *bootstrapper) fetchKubelet(ctx context.Context, step *ui.Step) (err error) {
	version, fetcher := b.Cluster.KubernetesVersion, b.Fetcher(step, "the kubelet")
	fetcher.Peers.Addresses = nil // the first node has no peers, though an interrupted run may have listed it as one
	b.kubelet = nodestate.Revision{Version: version, Args: b.Cluster.Kubelet.ExtraArgs, Config: b.Settings.KubeletConfig}
	if b.Bundle != nil {
		b.kubelet.SHA256 = b.Bundle.KubeletSHA256
	} else if earlier, found := b.Node.ProvenKubelets().Last(); found && earlier.Version == version {
		b.kubelet.SHA256 = earlier.SHA256
	} else if b.kubelet.SHA256, err = fetcher.KubeletSHA256(ctx, version, runtime.GOARCH); err != nil {
		return err
	}
	return fetcher.Kubelet(ctx, version, b.kubelet.SHA256)
}
