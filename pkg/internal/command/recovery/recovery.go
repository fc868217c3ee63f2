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
	"github.com/bootlet/bootlet/pkg/internal/system/host"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

const poll = 100 * time.Millisecond

// Options say what to recover from.
type Options struct {
	// Backup is a file, which Keys open.
	Backup string
	Keys   backup.Keys
	// QuorumLost says that etcd's other members are gone for good.
	QuorumLost bool
	// AssumeGone are the addresses of former control-plane nodes that are not to be asked.
	AssumeGone []netip.Addr
	// Servers are where a worker's API servers are now.
	Servers []netip.Addr
	// Sources describe this host. The backup, or the host's own record, supplies their Base.
	Sources    config.Sources
	FromBundle *bundle.Bundle
	// Timeout bounds each step that waits for the cluster.
	Timeout time.Duration
	DryRun  bool
	// Confirm is asked once the plan is shown.
	Confirm func() error
	Out     io.Writer
	Verbose bool
}

// run is one attempt. Each step fills in what the later ones need.
type run struct {
	Options
	pivot.Pivot
	found    findings
	contents backup.Contents
	journal  journal
	// otherServers are the addresses of the other control-plane nodes.
	otherServers []string
	// specs are the control plane's, by DaemonSet.
	specs map[string]spec
	// before are the settings that the host had, if any.
	before    nodestate.Settings
	kubelet   nodestate.Revision
	stoppedAt time.Time
}

// Run says what it has found and will do, and changes nothing until that is confirmed.
func Run(ctx context.Context, node nodestate.Node, options Options) error {
	r := &run{Options: options}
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
	if _, err := fmt.Fprintf(r.Out, "\n%s\nThe steps:\n%s\n", r.describe(), ui.List(r.steps())); err != nil || r.DryRun {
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
		unfit, isUnfit := errors.AsType[pivot.Unfit](err)
		if err == nil {
			break
		} else if !isUnfit || !r.fallBack(unfit.Component) {
			return err
		}
		next := r.specs[unfit.Component].fallback
		cause, _ := hint.Split(unfit.Err)
		_, _ = fmt.Fprintf(r.Out, "! %s\n  Beginning again, with %s from %s.\n", strings.ReplaceAll(cause, "\n", "\n  "), unfit.Component, next)
		r.Pivot = pivot.Pivot{Host: r.Host, StepTimeout: r.Timeout}
	}
	_, err = fmt.Fprint(r.Out, "\n"+r.summary())
	return err
}

func (r *run) steps() []ui.Task {
	if r.found.Worker {
		return []ui.Task{ui.Do("Point the node at its API servers", r.repointWorker)}
	}
	pivoting := !r.journal.Pivoted
	return []ui.Task{
		ui.If(pivoting, "Fetch the kubelet and images", r.fetch),
		ui.If(pivoting, "Stop this node's control plane, and set its files aside", r.setAside),
		ui.If(pivoting, "Install keys, certificates and settings", r.installFiles),
		ui.If(r.journal.replacesEtcd(), "Restore etcd as a cluster of one", r.replaceEtcd),
		ui.If(pivoting, "Start the temporary control plane", r.Watched(r.startTemporary)),
		ui.If(pivoting, "Mend the cluster's objects", r.Watched(r.mendObjects)),
		ui.If(pivoting, "Pivot to the self-hosted control plane", r.Watched(r.awaitProof)),
		ui.Do("Remove the temporary control plane", r.Watched(r.removeTemporary)),
		ui.Do("Check that it does its work", r.verify),
	}
}
