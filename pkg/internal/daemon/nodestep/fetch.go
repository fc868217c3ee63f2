package nodestep

import (
	"context"
	"errors"
	"os"
	"runtime"
	"slices"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/artifact/allowlist"
	"github.com/bootlet/bootlet/pkg/internal/artifact/bundle"
	"github.com/bootlet/bootlet/pkg/internal/artifact/download"
	"github.com/bootlet/bootlet/pkg/internal/artifact/fetch"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
	"github.com/bootlet/bootlet/pkg/internal/daemon/selfupgrade"
	"github.com/bootlet/bootlet/pkg/internal/feature/install"
	"github.com/bootlet/bootlet/pkg/internal/feature/ownobjects"
	"github.com/bootlet/bootlet/pkg/internal/system/host"
	"github.com/bootlet/bootlet/pkg/internal/system/nft"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// fetch gets the bundles, kubelets, bootlet builds and images that later steps need. It changes nothing that runs.
func (e *Executor) fetch(ctx context.Context, spec v1alpha1.NodeStepSpec) error {
	fetcher := fetch.New(e.Node, e.Settings)
	if _, err := allowlist.Load(e.Node.Path(allowlist.File)); err != nil {
		return err
	}
	e.state.Result.Kubelets = nil
	for _, archive := range ownArch(spec.Bundles) {
		if err := e.installBundle(ctx, fetcher, archive.SHA256); err != nil {
			return err
		}
	}
	for _, kubelet := range spec.Kubelets {
		if err := e.fetchKubelet(ctx, fetcher, kubelet); err != nil {
			return err
		}
	}
	for _, build := range ownArch(spec.Builds) {
		if _, err := fetchBuild(ctx, fetcher, build); err != nil {
			return err
		}
	}
	if spec.Runtime != nil {
		if err := e.fetchHostPrograms(ctx, spec); err != nil {
			return err
		}
	}
	return e.pullImages(ctx, spec.Images...)
}

func (e *Executor) pullImages(ctx context.Context, images ...string) error {
	return install.Host{Node: e.Node, Runtime: e.Runtime}.PullImages(ctx, ui.SilentStep(), images)
}

// fetchHostPrograms gets what only some hosts run: bootlet's runtime, and the image that enforces NetworkPolicy.
func (e *Executor) fetchHostPrograms(ctx context.Context, spec v1alpha1.NodeStepSpec) error {
	setup, err := e.Node.Setup()
	if err != nil {
		return err
	}
	next, wanted := setup.Cluster, spec.Runtime
	next.KubernetesVersion, next.ContainerRuntime.Checksums = wanted.KubernetesVersion, wanted.Checksums
	next.ContainerRuntime.ContainerdVersion, next.ContainerRuntime.RuncVersion = wanted.ContainerdVersion, wanted.RuncVersion
	if _, _, err := e.prepareRuntime(ctx, spec, install.Host{Node: e.Node, Cluster: next, Settings: e.Settings}); err != nil {
		return err
	}
	return e.pullPolicyImage(ctx, next)
}

// pullPolicyImage pulls the image that enforces NetworkPolicy, if this node will run it. Its pod is replaced with no trial.
func (e *Executor) pullPolicyImage(ctx context.Context, next config.Cluster) error {
	if !next.EnforcesNetworkPolicy() || nft.CheckQueue() != nil {
		return nil
	}
	return e.pullImages(ctx, manifest.NetworkPolicyImage(next))
}

// fetchKubelet looks up a missing checksum for any architecture, and downloads the kubelet if it is for this node's.
func (e *Executor) fetchKubelet(ctx context.Context, fetcher fetch.Fetcher, kubelet v1alpha1.Binary) (err error) {
	if kubelet.SHA256 == "" {
		if kubelet.SHA256, err = fetcher.KubeletSHA256(ctx, kubelet.Version, kubelet.Arch); err == nil {
			e.state.Result.Kubelets = append(e.state.Result.Kubelets, kubelet)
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

// ownArch returns the binaries for this node's architecture.
func ownArch(all []v1alpha1.Binary) []v1alpha1.Binary {
	return slices.DeleteFunc(slices.Clone(all), func(b v1alpha1.Binary) bool { return b.Arch != runtime.GOARCH })
}

// installBundle fetches a bundle from a peer and installs it. A worker installs only the part that workers need.
func (e *Executor) installBundle(ctx context.Context, fetcher fetch.Fetcher, sha string) error {
	opened, err := fetcher.Bundle(ctx, sha)
	if err != nil {
		return err
	}
	if _, err := e.Node.Cluster(); err != nil {
		opened = opened.ForWorker()
	}
	return opened.Install(ctx, e.Node, e.Settings.RuntimeSocket, "")
}

// fetchBuild fetches a bootlet build and returns its path. The allowlist for kubelets applies, since a new bootlet could ignore it.
func fetchBuild(ctx context.Context, fetcher fetch.Fetcher, build v1alpha1.Binary) (path string, err error) {
	if err := fetcher.CheckAllowed(build.SHA256); err != nil {
		return "", err
	}
	// The build that a rollback returns to is installed already.
	if installed, err := os.Open(host.VersionPath(build.SHA256)); err == nil {
		_, _ = fetcher.Store.Add(installed, build.SHA256) // otherwise it is fetched
		_ = installed.Close()
	}
	return fetcher.Bootlet(ctx, build)
}

// tryBootlet upgrades this node's bootlet to the step's build, if that passes its trial.
func (e *Executor) tryBootlet(ctx context.Context, spec v1alpha1.NodeStepSpec) error {
	builds := ownArch(spec.Builds)
	if len(builds) == 0 {
		return errors.New("the Operation has no build for " + runtime.GOARCH)
	}
	path, err := fetchBuild(ctx, fetch.New(e.Node, e.Settings), builds[0])
	if err != nil {
		return err
	}
	if err := selfupgrade.Try(ctx, e.Node, path, spec.ID); err != nil {
		return err
	}
	// The next Operation may need this release's resource definitions and rights.
	return ownobjects.Update(ctx, e.Node, e.Settings)
}

// bundleFor returns the step's bundle for this architecture and that version, or nil if it has none.
func (e *Executor) bundleFor(ctx context.Context, spec v1alpha1.NodeStepSpec, version string) (*bundle.Bundle, error) {
	for _, archive := range ownArch(spec.Bundles) {
		if archive.Version == version {
			return fetch.New(e.Node, e.Settings).Bundle(ctx, archive.SHA256)
		}
	}
	return nil, nil
}

// checkedDownloader returns the downloader for programs that the cluster names, to which the host's allowlist applies.
func checkedDownloader(node nodestate.Node, settings nodestate.Settings) download.Downloader {
	fetcher := fetch.New(node, settings)
	fetcher.Downloader.CheckAllowed = fetcher.CheckAllowed
	return fetcher.Downloader
}

// updateKubectl replaces the kubectl that bootlet has installed with that of the next version. A failure is only a warning.
func (e *Executor) updateKubectl(ctx context.Context, spec v1alpha1.NodeStepSpec, next config.Cluster) {
	if !e.Node.Has(nodestate.Kubectl) {
		return
	}
	offline, err := e.bundleFor(ctx, spec, next.KubernetesVersion)
	if err == nil {
		err = install.Host{Node: e.Node, Cluster: next, Bundle: offline}.InstallKubectl(ctx, checkedDownloader(e.Node, e.Settings))
	}
	if err != nil {
		e.warn("kubectl keeps its version: " + err.Error())
	}
}
