// Package agent is bootlet.service. It runs the node's checkpointer, the kubelet's watchdog and trials, and the node's part
// in rollouts and Operations, and reports the node's state. Stopping it stops no kubelet and no pod.
package agent

import (
	"cmp"
	"context"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/checks"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
	"github.com/bootlet/bootlet/pkg/internal/core/seat"
	"github.com/bootlet/bootlet/pkg/internal/daemon/checkpointer"
	"github.com/bootlet/bootlet/pkg/internal/daemon/nodestep"
	"github.com/bootlet/bootlet/pkg/internal/feature/backup"
	"github.com/bootlet/bootlet/pkg/internal/feature/exemption"
	"github.com/bootlet/bootlet/pkg/internal/feature/install"
	"github.com/bootlet/bootlet/pkg/internal/feature/ownobjects"
	"github.com/bootlet/bootlet/pkg/internal/feature/standdown"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
	"github.com/bootlet/bootlet/pkg/internal/system/podnet"
	"github.com/bootlet/bootlet/pkg/internal/system/seatdir"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	requestTimeout = 5 * time.Second
	// recheckEvery is how often a job runs with no trigger, to find changes that cause none, such as a flushed firewall.
	recheckEvery = time.Minute
)

// agent is the state that the jobs of bootlet.service share.
type agent struct {
	node     nodestate.Node
	settings nodestate.Settings
	log      *slog.Logger
	runtime  *cri.Client
	seatDir  *seatdir.Dir
	api      *apiClient
	prober   podnet.Prober
	// routesLost says that something has removed a route since the pod network was last set up.
	routesLost atomic.Bool
	// recoveryWatcher finds a recovered cluster that has replaced this node's.
	recoveryWatcher *standdown.Watcher

	// Each trigger wakes one job.
	checkpointsDue, trialDue, reportDue, nodeUpdateDue, networkDue, serversDue, fallbacksDue wait.Trigger
	checksDue, addonsDue, roleDue, pathsDue, virtualIPDue, firewallDue, filesDue             wait.Trigger
	managerLeaseDue, schedulerLeaseDue                                                       wait.Trigger

	// Only the job syncSeat uses these.
	apiInReachSince seat.Instant
	canary          canaryPod
	canaryPath      string
	rollout         rolloutState
	probe           *probeRun
	// probedAt is when the last run of the probe pod ended.
	probedAt time.Time
	// awaitsBaseline says that a trial has its permit, and begins once the probe pod has run under the old kubelet.
	awaitsBaseline bool
	// provenKubeletsLock guards the file of proven kubelets.
	provenKubeletsLock sync.Mutex

	mu         sync.Mutex
	view       seatdir.View
	state      report.Node
	progress   rollout.Progress
	stepResult v1alpha1.StepResult
	// policyLabel is the value for names.NetworkPolicyLabel, or empty if the cluster enforces no policy.
	policyLabel string
}

// Run runs the agent's jobs until ctx ends. Each has its own goroutine, so that one which waits for the API or
// the disk blocks no other.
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
		node: node, settings: settings, log: log, runtime: runtime, seatDir: seatdir.Open(node, settings, runtime),
		checkpointsDue: wait.NewTrigger(), trialDue: wait.NewTrigger(), reportDue: wait.NewTrigger(), nodeUpdateDue: wait.NewTrigger(),
		networkDue: wait.NewTrigger(), serversDue: wait.NewTrigger(), fallbacksDue: wait.NewTrigger(),
		checksDue: wait.NewTrigger(), addonsDue: wait.NewTrigger(), roleDue: wait.NewTrigger(), pathsDue: wait.NewTrigger(),
		virtualIPDue: wait.NewTrigger(), firewallDue: wait.NewTrigger(), filesDue: wait.NewTrigger(),
		managerLeaseDue: wait.NewTrigger(), schedulerLeaseDue: wait.NewTrigger(),
		state: report.Node{Checks: checks.Results{}},
	}
	a.api = newAPI(node, settings.Name)
	a.recoveryWatcher = standdown.NewWatcher(node, settings.Addresses, log)
	a.view = a.seatDir.Read()
	a.canaryPath = canaryManifestPath(settings)
	a.rollout = loadRolloutState(node)
	a.progress = a.rollout.record.Progress
	a.reportHostSettings()

	// If a recovered cluster replaces this one, the jobs end, and the agent stays to keep the control plane stopped.
	agentCtx := ctx
	ctx, stopJobs := context.WithCancel(ctx)
	defer stopJobs()
	var jobs sync.WaitGroup
	jobs.Go(func() { a.stopIfClusterReplaced(agentCtx, stopJobs) })
	jobs.Go(func() { wait.NewTrigger().Loop(ctx, a.announceRecovery) })
	reconcile := func(what string, due wait.Trigger, period time.Duration, job func(context.Context) error) {
		jobs.Go(func() { due.Reconcile(ctx, period, job, func(err error) { log.Warn("could not "+what, "error", err) }) })
	}
	jobs.Go(func() { a.watchSeat(ctx) })
	jobs.Go(func() { a.trialDue.Loop(ctx, a.syncSeat) })
	jobs.Go(func() { a.serveMetrics(ctx) })
	jobs.Go(func() {
		// bootlet checkpoints nothing on an adopted node, whose static pods are kubeadm's.
		if settings.Adopted() {
			a.updateReport(func(n *report.Node) { n.Checkpoints = []report.Checkpoint{} })
			return
		}
		checkpointer.Run(ctx, checkpointer.Options{
			Node: node, Settings: settings, Runtime: runtime, API: a.api, Log: log, Changed: a.checkpointsDue,
			Report: func(checkpoints []report.Checkpoint) {
				a.updateReport(func(n *report.Node) { n.Checkpoints = checkpoints })
				a.managerLeaseDue.Raise()
				a.schedulerLeaseDue.Raise()
			},
		})
	})
	reconcile("connect to the API", wait.NewTrigger(), recheckEvery, a.connect)
	reconcile("set a readiness gate", a.api.gatesDue, recheckEvery, a.api.writeGates)
	reconcile("post an Event", a.api.eventsDue, recheckEvery, a.api.postEvents)
	reconcile("write the node's report", a.reportDue, recheckEvery, a.writeReport)
	reconcile("update the Node", a.nodeUpdateDue, recheckEvery, a.updateNode)
	if !settings.Adopted() {
		reconcile("set up the pod network", a.networkDue, recheckEvery, a.syncNetworkJob())
		reconcile("watch the host's routes", wait.NewTrigger(), recheckEvery, a.watchRoutes)
		reconcile("write the control plane's files", a.filesDue, recheckEvery, a.repairControlPlaneFiles)
		reconcile("free the controller manager's Lease", a.managerLeaseDue, time.Hour, a.releaseDeadLeaseJob(names.ControllerManager))
		reconcile("free the scheduler's Lease", a.schedulerLeaseDue, time.Hour, a.releaseDeadLeaseJob(names.Scheduler))
		jobs.Go(func() { a.pathsDue.Loop(ctx, a.probePaths) })
		jobs.Go(func() { a.firewallDue.Loop(ctx, a.syncFirewallJob()) })
		jobs.Go(func() { a.virtualIPDue.Loop(ctx, a.keepVirtualIP()) })
	}
	reconcile("save the list of API servers", a.serversDue, recheckEvery, a.syncServersJob(&jobs))
	reconcile("use the node's credential", wait.NewTrigger(), recheckEvery, a.checkCredential)
	reconcile("prune the fallback kubelets", a.fallbacksDue, recheckEvery, a.pruneFallbacksJob())
	reconcile("remove the keys of an unfinished join", wait.NewTrigger(), repairEvery, a.removeJoinKeysJob())
	reconcile("remove an abandoned drill", wait.NewTrigger(), recheckEvery, func(ctx context.Context) error {
		return backup.RemoveAbandonedDrill(ctx, node, runtime, filepath.Dir(cmp.Or(a.canaryPath, nodestate.EtcdManifest)))
	})
	reconcile("restore the node's role", a.roleDue, recheckEvery, a.restoreRole)
	jobs.Go(func() { a.checksDue.Loop(ctx, a.checkNetworkJob()) })
	jobs.Go(func() { wait.NewTrigger().Loop(ctx, a.checkObjectsJob()) })
	jobs.Go(func() { wait.NewTrigger().Loop(ctx, (&etcdMaintainer{agent: a}).sync) })
	jobs.Go(func() { a.addonsDue.Loop(ctx, a.addonGatesJob()) })
	jobs.Go(func() { a.runBackups(ctx) })
	jobs.Go(func() { a.renewCertificates(ctx) })
	jobs.Go(func() { wait.NewTrigger().Loop(ctx, a.reportCertificatesJob()) })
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
	steps := nodestep.Executor{Node: node, Settings: settings, Runtime: runtime, Log: log, Report: a.setStepResult}
	jobs.Go(func() { steps.Run(ctx) })
	reconcile("update bootlet's objects", wait.NewTrigger(), time.Hour, func(ctx context.Context) error {
		return ownobjects.Update(ctx, node, settings)
	})
	reconcile("repair the node's state", wait.NewTrigger(), repairEvery, a.repairStateJob())
	jobs.Wait()
	return nil
}

// installHost returns the host, for the changes that package install makes.
func (a *agent) installHost() install.Host {
	return install.Host{Node: a.node, Settings: a.settings, Runtime: a.runtime}
}

// seatView returns the seat's state as watchSeat last read it.
func (a *agent) seatView() seatdir.View {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.view
}

func (a *agent) currentReport() report.Node {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.state
}

// updateReport changes the node's report, and triggers the jobs that write it to disk and to the Node.
func (a *agent) updateReport(change func(*report.Node)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	change(&a.state)
	a.reportDue.Raise()
	a.nodeUpdateDue.Raise()
}
