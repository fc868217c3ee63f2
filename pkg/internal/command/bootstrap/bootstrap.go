// Package bootstrap turns a blank host into a cluster's first node. It may be killed at any instant and run again.
package bootstrap

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/artifact/bundle"
	"github.com/bootlet/bootlet/pkg/internal/command/pivot"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
	"github.com/bootlet/bootlet/pkg/internal/feature/install"
	"github.com/bootlet/bootlet/pkg/internal/feature/status"
	"github.com/bootlet/bootlet/pkg/internal/system/apply"
	"github.com/bootlet/bootlet/pkg/internal/system/host"
	"github.com/bootlet/bootlet/pkg/internal/system/systemd"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// poll paces the waits on this host's own files, runtime and API server.
const poll = 100 * time.Millisecond

// Options say what to start.
type Options struct {
	AssetDir string
	// Render, if set, is rendered into AssetDir first.
	Render *config.Cluster
	// NoSettings says that the command line describes no cluster, so a finished cluster's stored settings are used.
	NoSettings bool
	// FromBundle is used in place of registries and release sites, if it is set.
	FromBundle *bundle.Bundle
	// Timeout bounds each step that waits for the cluster. Downloads continue for as long as they make progress.
	Timeout time.Duration
	DryRun  bool
	Out     io.Writer
	Verbose bool
}

// bootstrapper is one attempt to start a cluster. Each step fills in what the later ones need.
type bootstrapper struct {
	Options
	pivot.Pivot
	setup   nodestate.SetupState
	objects []apply.Object
	kubelet nodestate.Revision
}

// Run starts a cluster on this host, or finishes an earlier attempt. It changes nothing if a check fails or the cluster is finished.
func Run(ctx context.Context, node nodestate.Node, options Options) (install.Result, error) {
	b := &bootstrapper{Options: options}
	b.Node = node
	b.StepTimeout = b.Timeout
	reporter := ui.NewReporter(b.Out).Verbose(b.Verbose)
	if err := reporter.Run(ctx, ui.Do("Check the host and the input", b.check)); err != nil {
		return install.Result{}, err
	}
	defer b.Runtime.Close()

	pivoting, finished := b.setup.Phase == nodestate.Started, b.setup.Phase == nodestate.Finished
	steps := []ui.Task{
		ui.If(pivoting && b.Render != nil, "Render "+b.AssetDir, b.render),
		ui.If(pivoting, "Install the kubelet, images and units", b.install),
		ui.If(pivoting, "Start the temporary control plane", b.WatchForCrashes(b.startTemporary)),
		ui.If(pivoting, "Apply the manifests", b.WatchForCrashes(b.applyManifests)),
		ui.If(pivoting, "Pivot to the self-hosted control plane and kubelet", b.WatchForCrashes(b.waitUntilProven)),
		ui.If(!finished, "Remove the temporary control plane", b.WatchForCrashes(b.removeTemporary)),
		ui.Do("Check the cluster", b.WatchForCrashes(b.verify)),
	}
	result := b.NewResult(steps, true, !finished)
	var err error
	if result.DryRun = b.DryRun; b.DryRun {
		result.Summary = fmt.Sprintf("Nothing was changed. For node %s (%s) and Kubernetes %s, the steps would be:",
			b.Settings.Name, b.Cluster.AdvertiseAddress(), b.Cluster.KubernetesVersion)
	} else {
		result.Summary = fmt.Sprintf("Cluster %s is up. Use it with:\n\n  export KUBECONFIG=%s\n  kubectl get nodes",
			b.Cluster.Name, nodestate.AdminKubeconfig)
		if !pivoting {
			result.Summary = "The cluster was running already, so nothing was installed or applied. " +
				"To apply a changed manifest, use 'kubectl apply'.\n\n" + result.Summary
		}
		err = b.runLocked(ctx, reporter, steps)
	}
	if !pivoting {
		result.HostChanges = nil
	}
	result.Warnings = reporter.Warnings()
	return result, err
}

// runLocked runs the steps while no other bootlet changes the host.
func (b *bootstrapper) runLocked(ctx context.Context, reporter *ui.Reporter, steps []ui.Task) error {
	unlock, err := host.Lock(ctx, b.Node, host.ShortLockWait)
	if err != nil {
		return err
	}
	defer unlock()
	if now, err := b.readSetup(); err != nil || now.Phase != b.setup.Phase {
		return errors.Join(errors.New("another bootlet has just changed this host: run the same command again"), err)
	}
	return reporter.Run(ctx, steps...)
}

// startTemporary starts the temporary control plane as static pods and, once its API answers, the agent.
func (b *bootstrapper) startTemporary(ctx context.Context, step *ui.Step) error {
	if err := b.Connect(); err != nil {
		return err
	}
	if err := b.InstallStaticPods(ctx, step, b.assetPath(manifest.BootstrapDir)); err != nil {
		return err
	}
	for _, unit := range []string{nodestate.ProxyUnit, nodestate.KubeletUnit} {
		if err := systemd.Start(ctx, unit); err != nil {
			return err
		}
	}
	if err := b.WaitForAPI(ctx, step); err != nil {
		return err
	}
	return systemd.Start(ctx, nodestate.AgentUnit)
}

// waitUntilProven waits until the self-hosted control plane and kubelet are proven on this node.
func (b *bootstrapper) waitUntilProven(ctx context.Context, step *ui.Step) error {
	return b.WaitUntilProven(ctx, step, func(n report.Node) []string {
		_ = b.RemoveReplacedLeaders(ctx, step, n) // removeTemporary does it again, and reports a failure
		return append(status.ControlPlaneProblems(n), status.KubeletProblems(n.Kubelet)...)
	})
}

// removeTemporary records the pivot, so that no later run starts the temporary control plane again, and then removes it.
func (b *bootstrapper) removeTemporary(ctx context.Context, step *ui.Step) error {
	if err := b.writePhase(nodestate.Pivoted); err != nil {
		return err
	}
	return b.RemoveTemporary(ctx, step)
}
