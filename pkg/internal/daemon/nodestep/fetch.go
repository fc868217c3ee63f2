package nodestep

import (
	"context"
	"errors"
	"io"
	"net/url"
	"runtime"
	"slices"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/artifact/allowlist"
	"github.com/bootlet/bootlet/pkg/internal/artifact/bundle"
	"github.com/bootlet/bootlet/pkg/internal/artifact/download"
	"github.com/bootlet/bootlet/pkg/internal/artifact/peer"
	"github.com/bootlet/bootlet/pkg/internal/artifact/store"
	"github.com/bootlet/bootlet/pkg/internal/daemon/selfupgrade"
	"github.com/bootlet/bootlet/pkg/internal/feature/install"
	"github.com/bootlet/bootlet/pkg/internal/feature/ownobjects"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// fetch changes nothing that runs.
func (r *Runner) fetch(ctx context.Context, order v1alpha1.NodeStepSpec) error {
	controlPlane, binaries := peer.NodeClient(r.Node), store.New(r.Node.StateDirs())
	downloader := download.Downloader{Dir: r.Node.Path(nodestate.DownloadDir), Proxy: r.Settings.Proxy}
	rules, err := allowlist.Load(r.Node.Path(allowlist.File))
	if err != nil {
		return err
	}
	r.record.Answer.Kubelets = nil
	for _, offered := range ownArch(order.Bundles) {
		if err := r.installBundle(ctx, controlPlane, downloader, offered.SHA256); err != nil {
			return err
		}
	}
	for _, kubelet := range order.Kubelets {
		if kubelet.SHA256 == "" {
			if kubelet.SHA256, err = downloader.KubeletSHA256(ctx, r.Settings.ReleaseURL, kubelet.Version, kubelet.Arch); err != nil && kubelet.Arch == runtime.GOARCH {
				return err
			} else if err != nil {
				continue // the nodes of that architecture then fail, and in their own name
			}
			r.record.Answer.Kubelets = append(r.record.Answer.Kubelets, kubelet)
		}
		if kubelet.Arch != runtime.GOARCH {
			continue
		}
		if err := errors.Join(rules.CheckRelease(), rules.CheckBinary(kubelet.SHA256)); err != nil {
			return err
		}
		if err := controlPlane.KubeletOrRelease(ctx, downloader, r.Settings.ReleaseURL, kubelet.Version, kubelet.SHA256, binaries); err != nil {
			return err
		}
		if err := binaries.Hold(kubelet.SHA256); err != nil {
			return err
		}
	}
	for _, build := range ownArch(order.Builds) {
		if _, err := r.fetchBuild(ctx, build); err != nil {
			return err
		}
	}
	return quietly(ctx, func(ctx context.Context, step *ui.Step) error {
		return install.Host{Node: r.Node, Runtime: r.Runtime}.Pull(ctx, step, order.Images)
	})
}

func quietly(ctx context.Context, do func(context.Context, *ui.Step) error) error {
	return ui.NewReporter(io.Discard).Run(ctx, ui.Do("", do))
}

func ownArch(all []v1alpha1.Binary) []v1alpha1.Binary {
	return slices.DeleteFunc(slices.Clone(all), func(b v1alpha1.Binary) bool { return b.Arch != runtime.GOARCH })
}

func (r *Runner) installBundle(ctx context.Context, controlPlane peer.Client, downloader download.Downloader, digest string) error {
	path, err := controlPlane.Bundle(ctx, downloader, digest)
	if err != nil {
		return err
	}
	opened, err := bundle.Open(ctx, path)
	if err != nil {
		return err
	}
	if _, err := r.Node.Cluster(); err != nil {
		opened = opened.ForWorker()
	}
	return opened.Install(ctx, r.Node, r.Settings.RuntimeSocket, "")
}

// fetchBuild holds bootlet to the host's rules for kubelets, which it could otherwise undo.
func (r *Runner) fetchBuild(ctx context.Context, build v1alpha1.Binary) (path string, err error) {
	rules, err := allowlist.Load(r.Node.Path(allowlist.File))
	if err := errors.Join(err, rules.CheckRelease(), rules.CheckBinary(build.SHA256)); err != nil {
		return "", err
	}
	binaries := store.New(r.Node.StateDirs())
	downloader := download.Downloader{Dir: r.Node.Path(nodestate.DownloadDir), Proxy: r.Settings.Proxy}
	if path, err = binaries.Path(build.SHA256); err == nil {
		return path, nil
	}
	if source, parseErr := url.Parse(build.URL); build.URL != "" && parseErr == nil {
		err = downloader.Fetch(ctx, source, build.SHA256, binaries)
	} else {
		err = peer.NodeClient(r.Node).Kubelet(ctx, downloader, build.SHA256, binaries)
	}
	if err != nil {
		return "", err
	}
	return binaries.Path(build.SHA256)
}

func (r *Runner) tryBootlet(ctx context.Context, order v1alpha1.NodeStepSpec) error {
	builds := ownArch(order.Builds)
	if len(builds) == 0 {
		return errors.New("the Operation has no build for " + runtime.GOARCH)
	}
	path, err := r.fetchBuild(ctx, builds[0])
	if err != nil {
		return err
	}
	if err := selfupgrade.Try(ctx, r.Node, path, order.ID); err != nil {
		return err
	}
	// The next Operation may need this release's resource definitions and rights.
	return ownobjects.Update(ctx, r.Node, r.Settings)
}
