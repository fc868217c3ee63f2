package install

import (
	"context"
	"errors"

	"github.com/bootlet/bootlet/pkg/internal/artifact/bundle"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// UseBundle sets Bundle, and says whether that will do for this host, its cluster and those images.
// It changes nothing on the host, and does nothing without a bundle.
func (h *Host) UseBundle(ctx context.Context, b *bundle.Bundle, images []string) error {
	if h.Bundle = b; b == nil {
		return nil
	}
	var err error
	// A host that has failed its checks has no Cluster or Runtime.
	if h.Runtime != nil {
		if err = b.CheckVersion(h.Cluster.KubernetesVersion); err == nil {
			err = b.CheckRuntime(ctx, h.Runtime, images, h.Cluster.ImageRepository)
		}
	}
	return errors.Join(b.CheckArch(), err)
}

func (h Host) installBundle(ctx context.Context, step *ui.Step) error {
	if h.Bundle == nil {
		return nil
	}
	step.Show("installing from " + h.Bundle.Path)
	if err := h.Bundle.Install(ctx, h.Node, h.Settings.RuntimeSocket, h.Facts.CNIBinDir); err != nil {
		return err
	}
	step.Show("starting a test pod")
	return h.Bundle.CheckSandbox(ctx, h.Runtime, h.Facts.CgroupDriver == "systemd")
}
