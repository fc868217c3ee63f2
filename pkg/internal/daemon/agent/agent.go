// Package agent is bootlet.service: the node's checkpointer, the watchdog of whichever kubelet has
// the seat, and its reporter. Stopping it stops nothing else.
package agent

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
	"github.com/bootlet/bootlet/pkg/internal/core/seat"
	"github.com/bootlet/bootlet/pkg/internal/daemon/checkpointer"
	"github.com/bootlet/bootlet/pkg/internal/daemon/nodestep"
	"github.com/bootlet/bootlet/pkg/internal/feature/exemption"
	"github.com/bootlet/bootlet/pkg/internal/feature/install"
	"github.com/bootlet/bootlet/pkg/internal/feature/ownobjects"
	"github.com/bootlet/bootlet/pkg/internal/feature/standdown"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
	"github.com/bootlet/bootlet/pkg/internal/system/seatdir"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	requestTimeout = 5 * time.Second
	// recheckEvery finds what changes with no signal, such as a flushed firewall.
	recheckEvery = time.Minute
)

type agent struct {
	node     nodestate.Node
	settings nodestate.Settings
	log      *slog.Logger
	runtime  *cri.Client
	table    *seatdir.Table
	api      *api
	// recoveries finds a recovered cluster that has replaced this node's.
	recoveries *standdown.Watcher

	// Each signal wakes the job of its name.
	checkpoints, trial, local, conditions, network, servers, fallbacks wait.Trigger

	// These belong to the trial's job.
	apiInReachSince seat.Instant
	canary          canary
	canaryPath      string
	orders          orders
	// checkpointing guards the kubelet's checkpoint file.
	checkpointing sync.Mutex

	mu       sync.Mutex
	view     seatdir.View
	state    report.Node
	progress rollout.Progress
	answer   v1alpha1.Answer
}

// Run works until ctx ends. Every job runs by itself, so that one which waits for the API or the disk holds up no other.
func Run(ctx context.Context, node nodestate.Node, log *slog.Logger) error {
	settings, err := node.Settings()
	if err != nil {
		return err
	}
	runtime, err := cri.Dial(settings.RuntimeSocket)
	if err != nil {
		return err
	}
	defer runtime.Close()
	if record := node.StandDown(); record != nil {
		standdown.KeepStopped(ctx, install.Host{Node: node, Settings: settings, Runtime: runtime}, *record, log)
		return nil
	}
	a := &agent{
		node: node, settings: settings, log: log, runtime: runtime, table: seatdir.Open(node, settings, runtime),
		checkpoints: wait.NewTrigger(), trial: wait.NewTrigger(), local: wait.NewTrigger(), conditions: wait.NewTrigger(),
		network: wait.NewTrigger(), servers: wait.NewTrigger(), fallbacks: wait.NewTrigger(),
	}
	a.api = newAPI(node, settings.Name)
	a.recoveries = standdown.NewWatcher(node, settings.Addresses, log)
	a.view = a.table.Look()
	a.canaryPath = canaryManifest(settings)
	a.orders = loadOrders(node)
	a.progress = a.orders.record.Progress

	// The jobs end when the node stands down, and the agent goes on.
	agentCtx := ctx
	ctx, stopJobs := context.WithCancel(ctx)
	defer stopJobs()
	var jobs sync.WaitGroup
	jobs.Go(func() { a.standDownIfReplaced(agentCtx, stopJobs) })
	jobs.Go(func() { wait.NewTrigger().Loop(ctx, a.announceRecovery) })
	reconcile := func(what string, due wait.Trigger, period time.Duration, job func(context.Context) error) {
		jobs.Go(func() { due.Reconcile(ctx, period, job, func(err error) { log.Warn("could not "+what, "error", err) }) })
	}
	jobs.Go(func() { a.watchSeat(ctx) })
	jobs.Go(func() { a.trial.Loop(ctx, a.followSeat) })
	jobs.Go(func() { a.serveMetrics(ctx) })
	jobs.Go(func() {
		// An adopted node's pods, and its static pods above all, are not bootlet's to keep.
		if settings.Adopted() {
			a.update(func(n *report.Node) { n.Checkpoints = []report.Checkpoint{} })
			return
		}
		checkpointer.Run(ctx, checkpointer.Options{
			Node: node, Settings: settings, Runtime: runtime, API: a.api, Log: log, Changed: a.checkpoints,
			Report: func(checkpoints []report.Checkpoint) { a.update(func(n *report.Node) { n.Checkpoints = checkpoints }) },
		})
	})
	reconcile("connect to the API", wait.NewTrigger(), recheckEvery, a.connect)
	reconcile("set a readiness gate", a.api.gatesDue, recheckEvery, a.api.writeGates)
	reconcile("post an Event", a.api.eventsDue, recheckEvery, a.api.postEvents)
	reconcile("write the node's report", a.local, recheckEvery, a.writeReport)
	reconcile("update the Node", a.conditions, recheckEvery, a.updateNode)
	reconcile("set up the pod network", a.network, recheckEvery, a.syncNetwork())
	reconcile("remember the API servers", a.servers, recheckEvery, a.followServers(&jobs))
	reconcile("use the node's credential", wait.NewTrigger(), recheckEvery, a.checkCredential)
	reconcile("tidy the fallbacks", a.fallbacks, recheckEvery, a.tidyFallbacks())
	reconcile("remove the keys of an unfinished join", wait.NewTrigger(), mendEvery, a.tidyJoinKeys())
	jobs.Go(func() { a.keepBackups(ctx) })
	jobs.Go(func() { a.keepCertificates(ctx) })
	jobs.Go(func() { wait.NewTrigger().Loop(ctx, a.reportCertificates()) })
	// Control-plane agents exempt bootlet's pods from the user's admission webhooks and policies.
	// The controller cannot, since its own pod may be the one that is refused.
	if !settings.Adopted() {
		jobs.Go(func() {
			a.changeExemptions(ctx, addExemptionsEvery, exemption.Client.Add, "exempted bootlet's pods from what refuses them")
		})
		jobs.Go(func() {
			a.changeExemptions(ctx, recheckEvery, exemption.Client.RemoveUnneeded, "removed an exemption that bootlet's pods do not need")
		})
	}
	steps := nodestep.Runner{Node: node, Settings: settings, Runtime: runtime, Log: log, Tell: a.setAnswer}
	jobs.Go(func() { steps.Run(ctx) })
	reconcile("update bootlet's objects", wait.NewTrigger(), time.Hour, func(ctx context.Context) error {
		return ownobjects.Update(ctx, node, settings)
	})
	reconcile("mend the node's state", wait.NewTrigger(), mendEvery, a.mendState())
	jobs.Wait()
	return nil
}

// installed returns the host, for the changes that package install makes.
func (a *agent) installed() install.Host {
	return install.Host{Node: a.node, Settings: a.settings, Runtime: a.runtime}
}

func (a *agent) seat() seatdir.View {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.view
}

func (a *agent) report() report.Node {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.state
}

func (a *agent) update(change func(*report.Node)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	change(&a.state)
	a.local.Raise()
	a.conditions.Raise()
}
