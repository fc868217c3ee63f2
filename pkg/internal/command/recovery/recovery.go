// Package recovery brings a control plane back on this host, and a worker back to its cluster.
// It needs no API, and may be killed at any instant and run again.
package recovery

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"strings"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/artifact/bundle"
	"github.com/bootlet/bootlet/pkg/internal/command/pivot"
	"github.com/bootlet/bootlet/pkg/internal/feature/backup"
	"github.com/bootlet/bootlet/pkg/internal/feature/install"
	"github.com/bootlet/bootlet/pkg/internal/feature/ownobjects"
	"github.com/bootlet/bootlet/pkg/internal/system/host"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

const poll = 100 * time.Millisecond

// Options say what to recover from.
type Options struct {
	// Backup is a file or an object, which Keys open. For a directory or a prefix, the newest backup there is used.
	Backup  string
	Buckets backup.Buckets
	Keys    backup.Keys
	// QuorumLost says that etcd's other members are gone for good.
	QuorumLost bool
	// AssumeGone are the addresses of former control-plane nodes that are not to be probed.
	AssumeGone []netip.Addr
	// Servers are where a worker's API servers are now.
	Servers []netip.Addr
	// Sources describe this host. The backup, or the host's SetupState, supplies their Base.
	Sources    config.Sources
	FromBundle *bundle.Bundle
	// Timeout bounds each step that waits for the cluster.
	Timeout time.Duration
	DryRun  bool
	// Confirm is called once the plan is shown. An error from it ends the recovery.
	Confirm func() error
	Out     io.Writer
	Verbose bool
}

// recoverer is one attempt at a recovery. Each step fills in what the later ones need.
type recoverer struct {
	Options
	pivot.Pivot
	state    hostState
	contents backup.Contents
	journal  journal
	// otherServers are the addresses of the other control-plane nodes.
	otherServers []string
	// specs are the control plane's, by DaemonSet.
	specs map[string]componentSpec
	// oldSettings are those that the host had before the recovery, if any.
	oldSettings nodestate.Settings
	kubelet     nodestate.Revision
	stoppedAt   time.Time
	// usesProxy says that this worker reaches the API through its API proxy.
	usesProxy bool
	// repairs are bootlet's missing objects, if nothing else needs a recovery.
	repairs []ownobjects.Ref
}

// Run shows the plan of a recovery and, once that is confirmed, carries it out.
// If a component fails, it begins again with that component's next spec.
func Run(ctx context.Context, node nodestate.Node, options Options) error {
	r := &recoverer{Options: options}
	r.Node = node
	r.StepTimeout = r.Timeout
	reporter := ui.NewReporter(r.Out).Verbose(r.Verbose)
	if err := reporter.Run(ctx, ui.Do("Look at the host and the input", r.inspect)); err != nil {
		return err
	}
	defer r.Runtime.Close()
	if err := r.refuseUnusedFlags(); err != nil {
		return err
	}
	r.repairs = r.findRepairs(ctx)
	plan := ui.List(r.steps())
	if !r.state.Worker && len(r.repairs) == 0 {
		plan += install.HostChangesText(r.HostChanges())
	}
	if _, err := fmt.Fprintf(r.Out, "\n%s\nThe steps:\n%s\n", r.describePlan(), plan); err != nil || r.DryRun {
		return err
	}
	if err := r.Confirm(); err != nil {
		return err
	}
	if err := host.StopTrial(ctx); err != nil {
		return err
	}
	unlock, err := host.LockDespiteTrial(ctx, r.Node, host.ShortLockWait)
	if err != nil {
		return err
	}
	defer unlock()
	if err := r.checkAgain(ctx); err != nil {
		return err
	}
	for {
		err := reporter.Run(ctx, r.steps()...)
		failure, componentFailed := errors.AsType[pivot.ComponentError](err)
		if err == nil {
			break
		} else if !componentFailed || !r.fallBack(failure.Component) {
			return err
		}
		next := r.specs[failure.Component].fallback
		cause, _ := hint.Split(failure.Err)
		cause = strings.ReplaceAll(cause, "\n", "\n  ")
		_, _ = fmt.Fprintf(r.Out, "! %s\n  Beginning again, with %s from %s.\n", cause, failure.Component, next)
		r.Pivot = pivot.Pivot{Host: r.Host, StepTimeout: r.Timeout}
	}
	_, err = fmt.Fprint(r.Out, "\n"+r.summary())
	return err
}

func (r *recoverer) steps() []ui.Task {
	workloads := ui.Do("Check that pods work", r.checkWorkloads)
	if r.state.Worker {
		return []ui.Task{ui.Do("Point the node at its API servers", r.repointWorker), workloads}
	}
	if len(r.repairs) > 0 {
		return []ui.Task{ui.Do("Make bootlet's objects again", r.repair), workloads}
	}
	pivoting := !r.journal.Pivoted
	return []ui.Task{
		ui.If(pivoting, "Fetch the kubelet and images", r.fetch),
		ui.If(pivoting, "Stop this node's control plane, and set its files aside", r.stopOldControlPlane),
		ui.If(pivoting, "Install keys, certificates and settings", r.installFiles),
		ui.If(r.journal.replacesEtcd(), "Restore etcd as a cluster of one", r.replaceEtcd),
		ui.If(pivoting, "Start the temporary control plane", r.WatchForCrashes(r.startTemporary)),
		ui.If(pivoting, "Repair the cluster's objects", r.WatchForCrashes(r.repairObjects)),
		ui.If(pivoting, "Pivot to the self-hosted control plane", r.WatchForCrashes(r.waitUntilProven)),
		ui.Do("Remove the temporary control plane", r.WatchForCrashes(r.removeTemporary)),
		ui.Do("Check that it does its work", r.verify),
		workloads,
	}
}
