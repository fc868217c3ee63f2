package install

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/artifact/download"
	"github.com/bootlet/bootlet/pkg/internal/core/hostports"
	"github.com/bootlet/bootlet/pkg/internal/system/containerd"
	"github.com/bootlet/bootlet/pkg/internal/system/host"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// runtimeStartTimeout bounds the wait for a containerd that systemd has started to serve CRI.
const runtimeStartTimeout = time.Minute

// PrepareRuntime makes the build of the runtime for h.Cluster, from h.Bundle if there is one, and returns its name.
// It changes nothing that runs.
func (h Host) PrepareRuntime(ctx context.Context, downloader download.Downloader, versions config.RuntimeVersions) (string, error) {
	spec := containerd.Spec{Versions: versions, PauseImage: h.Settings.PauseImage, Registries: h.Cluster.Registries, Proxy: h.Settings.Proxy}
	network := h.Cluster.Network
	spec.Direct = slices.Concat(network.ServiceCIDRs, network.PodCIDRs, []string{".svc", "." + network.DNSDomain})
	return containerd.Installation{Node: h.Node}.Prepare(spec, func(binDir string) error {
		if h.Bundle != nil {
			return h.Bundle.InstallRuntime(binDir)
		}
		return downloader.Runtime(ctx, h.Cluster.ContainerRuntime, versions, runtime.GOARCH, binDir)
	})
}

// RuntimeVersions returns the versions to install: those of h.Bundle if it has any, or else the cluster's.
func (h Host) RuntimeVersions() config.RuntimeVersions {
	if h.Bundle != nil && h.Bundle.Runtime != nil {
		return *h.Bundle.Runtime
	}
	return h.Cluster.RuntimeVersions()
}

// installRuntime installs and starts bootlet's runtime, if the host is to have it. The runtime of a finished node keeps its
// versions, and is left alone if it answers. That of an unfinished one follows the settings, which the user may have corrected.
func (h Host) installRuntime(ctx context.Context, step *ui.Step) error {
	if !h.HostInfo.OwnRuntime {
		if h.Cluster.HasAccessSettings() {
			step.Warn(HostRuntimeWarning)
		}
		return nil
	}
	own, versions := containerd.Installation{Node: h.Node}, h.RuntimeVersions()
	if setup, _ := h.Node.Setup(); setup.Phase == nodestate.Finished {
		if installed, found := own.Versions(); found && !h.HostInfo.RuntimeMissing {
			return nil
		} else if found {
			versions = installed
		}
	}
	step.SetActivity("installing " + versions.String())
	build, err := h.PrepareRuntime(ctx, h.Fetcher(step, "the container runtime").Downloader, versions)
	if err != nil {
		return err
	}
	if err := own.Install(ctx, build); err != nil {
		return err
	}
	retry := wait.Options{Interval: 50 * time.Millisecond, Timeout: h.Settings.Seat.ScaleDuration(runtimeStartTimeout)}
	if err := retry.Until(ctx, "containerd to serve", h.Runtime.CheckReady); err != nil {
		return hint.Wrap(err).Fix("see 'journalctl -u containerd', and the files in /etc/containerd/conf.d")
	}
	return nil
}

// HostRuntimeWarning says that some settings do not reach a runtime that is not bootlet's.
const HostRuntimeWarning = "the container runtime is this host's own, so it does not get the settings registries and proxy: " +
	"configure it yourself"

// InstallKubectl installs the kubectl of the cluster's version, from h.Bundle if there is one, and puts it on the PATH.
func (h Host) InstallKubectl(ctx context.Context, downloader download.Downloader) (err error) {
	if file := h.Node.Path(nodestate.Kubectl); h.Bundle != nil {
		err = h.Bundle.InstallKubectl(file)
	} else {
		err = downloader.Kubectl(ctx, h.Cluster.ReleaseURL, h.Cluster.KubernetesVersion, runtime.GOARCH, file)
	}
	if err != nil {
		return err
	}
	return host.LinkProgram(h.Node, nodestate.Kubectl)
}

// installTools installs iptables and kubectl where they are missing. A cluster runs without either, so a failure is only a warning.
func (h Host) installTools(ctx context.Context, step *ui.Step) error {
	var tasks sync.WaitGroup
	if h.HostInfo.IPTablesMissing {
		tasks.Go(func() {
			if err := host.InstallIPTables(ctx, h.Node, h.Settings.Proxy); err != nil && ctx.Err() == nil {
				step.Warn("iptables could not be installed: pods cannot reach beyond the cluster, and host ports do not work, " +
					"until you install it\n" + err.Error())
			}
		})
	}
	if h.HostInfo.KubectlMissing {
		tasks.Go(func() {
			if err := h.InstallKubectl(ctx, h.Fetcher(step, "kubectl").Downloader); err != nil && ctx.Err() == nil {
				step.Warn("kubectl could not be installed: " + err.Error())
			}
		})
	}
	tasks.Wait()
	return ctx.Err()
}

// HostChanges lists, for a plan, what is installed on the host and opened in its firewall beside the node itself.
func (h Host) HostChanges() (changes []string) {
	if h.HostInfo.RuntimeMissing {
		changes = append(changes, "install "+h.RuntimeVersions().String())
	}
	if h.HostInfo.IPTablesMissing {
		changes = append(changes, "install the package iptables")
	}
	if h.HostInfo.KubectlMissing {
		changes = append(changes, "install kubectl "+h.Cluster.KubernetesVersion)
	}
	if rules := hostports.For(h.Cluster, h.controlPlane); rules.OpensPorts() {
		changes = append(changes, "open in any firewall: "+rules.String())
	}
	if h.controlPlane && h.Cluster.Profile != "" && h.Cluster.Etcd.External == nil {
		changes = append(changes, "give "+nodestate.EtcdDataDir+" to the system user "+host.EtcdUser+", and add that if it is missing")
	}
	return changes
}
