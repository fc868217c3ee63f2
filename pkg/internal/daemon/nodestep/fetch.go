package nodestep

import (
	"context"
	"errors"
	"runtime"
	"slices"

	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/artifact/allowlist"
	"github.com/bootlet/bootlet/pkg/internal/artifact/fetch"
	"github.com/bootlet/bootlet/pkg/internal/daemon/selfupgrade"
	"github.com/bootlet/bootlet/pkg/internal/feature/install"
	"github.com/bootlet/bootlet/pkg/internal/feature/ownobjects"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// fetch gets the bundles, kubelets, bootlet builds and images that later steps need. It changes nothing that runs.
func (r *Runner) fetch(ctx context.Context, order v1alpha1.NodeStepSpec) error {
	fetcher := fetch.New(r.Node, r.Settings)
	if _, err := allowlist.Load(r.Node.Path(allowlist.File)); err != nil {
		return err
	}
	r.record.Answer.Kubelets = nil
	for _, offered := range ownArch(order.Bundles) {
		if err := r.installBundle(ctx, fetcher, offered.SHA256); err != nil {
			return err
		}
	}
	for _, kubelet := range order.Kubelets {
		if err := r.fetchKubelet(ctx, fetcher, kubelet); err != nil {
			return err
		}
	}
	for _, build := range ownArch(order.Builds) {
		if _, err := fetchBuild(ctx, fetcher, build); err != nil {
			return err
		}
	}
	return install.Host{Node: r.Node, Runtime: r.Runtime}.Pull(ctx, ui.SilentStep(), order.Images)
}

// fetchKubelet looks up a missing checksum for any architecture, and downloads the kubelet if it is for this node's.
func (r *Runner) fetchKubelet(ctx context.Context, fetcher fetch.Fetcher, kubelet v1alpha1.Binary) (err error) {
	if kubelet.SHA256 == "" {
		if kubelet.SHA256, err = fetcher.KubeletSHA256(ctx, kubelet.Version, kubelet.Arch); err == nil {
			r.record.Answer.Kubelets = append(r.record.Answer.Kubelets, kubelet)
		}
	}
	if kubelet.Arch != runtime.GOARCH {
		return nil // if the lookup failed, the nodes of that architecture report it
	}
	if err != nil {
		return err
	}
	if err := fetcher.CheckAllowed(kubelet.SHA256); err != nil {
		return err
	}
	if err := fetcher.Kubelet(ctx, kubelet.Version, kubelet.SHA256); err != nil {
		return err
	}
	return fetcher.Store.Hold(kubelet.SHA256)
}

func ownArch(all []v1alpha1.Binary) []v1alpha1.Binary {
	return slices.DeleteFunc(slices.Clone(all), func(b v1alpha1.Binary) bool { return b.Arch != runtime.GOARCH })
}

func (r *Runner) installBundle(ctx context.Context, fetcher fetch.Fetcher, sha string) error {
	opened, err := fetcher.Bundle(ctx, sha)
	if err != nil {
		return err
	}
	if _, err := r.Node.Cluster(); err != nil {
		opened = opened.ForWorker()
	}
	return opened.Install(ctx, r.Node, r.Settings.RuntimeSocket, "")
}

// fetchBuild returns the path of a bootlet build. The allowlist for kubelets applies, since a new bootlet could ignore it.
func fetchBuild(ctx context.Context, fetcher fetch.Fetcher, build v1alpha1.Binary) (path string, err error) {
	if err := fetcher.CheckAllowed(build.SHA256); err != nil {
		return "", err
	}
	return fetcher.Bootlet(ctx, build)
}

func (r *Runner) tryBootlet(ctx context.Context, order v1alpha1.NodeStepSpec) error {
	builds := ownArch(order.Builds)
	if len(builds) == 0 {
		return errors.New("the Operation has no build for " + runtime.GOARCH)
	}
	path, err := fetchBuild(ctx, fetch.New(r.Node, r.Settings), builds[0])
	if err != nil {
		return err
	}
	if err := selfupgrade.Try(ctx, r.Node, path, order.ID); err != nil {
		return err
	}
	// The next Operation may need this release's resource definitions and rights.
	return ownobjects.Update(ctx, r.Node, r.Settings)
}
