package nodestep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bootlet/bootlet/pkg/internal/api/checks"
	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/feature/health"
	"github.com/bootlet/bootlet/pkg/internal/feature/install"
	"github.com/bootlet/bootlet/pkg/internal/system/containerd"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/system/systemd"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// prepareRuntime makes the build of the runtime for the next settings, and returns its name and versions. It changes nothing that
// runs. If the runtime is not bootlet's, the name is empty.
func (e *Executor) prepareRuntime(
	ctx context.Context, spec v1alpha1.NodeStepSpec, next install.Host,
) (build string, versions config.RuntimeVersions, err error) {
	own := containerd.Installation{Node: e.Node}
	installed, found := own.Versions()
	if !found || !own.Exists() {
		return "", versions, nil
	}
	if next.RuntimeVersions() != installed {
		if next.Bundle, err = e.bundleFor(ctx, spec, next.Cluster.KubernetesVersion); err != nil {
			return "", versions, err
		}
	}
	if next.Bundle != nil {
		if err := next.Bundle.CheckHasRuntime(next.Cluster.ContainerRuntime); err != nil {
			return "", versions, err
		}
	}
	build, err = next.PrepareRuntime(ctx, checkedDownloader(e.Node, next.Settings), next.RuntimeVersions())
	return build, next.RuntimeVersions(), err
}

// updateRuntime puts the build of the runtime for the next settings on trial, if the runtime is bootlet's and would change.
// It goes back if that fails. No container restarts either way, since each has a shim of its own that outlives containerd.
func (e *Executor) updateRuntime(ctx context.Context, spec v1alpha1.NodeStepSpec, next install.Host) error {
	own := containerd.Installation{Node: e.Node}
	build, versions, err := e.prepareRuntime(ctx, spec, next)
	if err == nil && build == "" && next.Cluster.HasAccessSettings() {
		e.warn(install.HostRuntimeWarning)
	}
	if err != nil || build == "" || build == own.Current() {
		return err
	}
	installed, _ := own.Versions()
	if err := own.CheckRunc(ctx, build); err != nil {
		return errors.Join(fmt.Errorf("%s was not tried, and the node stays on %s\n%w", versions, installed, err), own.Keep())
	}
	trial, err := e.newRuntimeTrial(ctx)
	if err != nil {
		return err
	}
	failure := trial.run(ctx, own, build)
	if failure == nil {
		return own.Keep()
	} else if errors.Is(ctx.Err(), context.Canceled) {
		return ctx.Err() // the next agent goes back
	}
	// The outcome comes first, since a long message is cut.
	if err := own.GoBack(context.WithoutCancel(ctx)); err != nil {
		return fmt.Errorf("%s failed the trial, and going back has failed too: %w\n%w", versions, err, failure)
	}
	return fmt.Errorf("%s failed the trial, and the node is back on %s\n%w", versions, installed, failure)
}

// endInterruptedTrial goes back to the last good runtime, if a power cut or the end of an agent has interrupted a trial.
func (e *Executor) endInterruptedTrial(ctx context.Context) error {
	own := containerd.Installation{Node: e.Node}
	if !own.OnTrial() {
		return nil
	}
	e.Log.Warn("going back to the previous container runtime, since the trial of a new one was interrupted")
	// The step is not repeated, since the new runtime may be what brought the host down.
	if e.state.Result.State == v1alpha1.StateRunning {
		e.state.Result.State = v1alpha1.StateFailed
		e.state.Result.Message = "the trial of the runtime was interrupted, so the node has gone back to the one before"
		if err := e.Node.StepFile().Write(e.state); err != nil {
			e.Log.Warn("could not record the step's failure", "error", err)
		}
	}
	defer e.Report(e.state.Result)
	return own.GoBack(ctx)
}

// runtimeTrial compares a new build of the runtime with what worked under the one before it.
type runtimeTrial struct {
	*Executor
	probe health.ProbePod
	// passed are the checks of a pod that passed before the trial, and running the containers that ran.
	passed  []checks.Name
	running []string
}

func (e *Executor) newRuntimeTrial(ctx context.Context) (runtimeTrial, error) {
	client, err := kube.Client(e.Node.Path(nodestate.KubeletKubeconfig))
	if err != nil {
		return runtimeTrial{}, err
	}
	t := runtimeTrial{Executor: e, probe: install.Host{Node: e.Node, Settings: e.Settings, Runtime: e.Runtime}.ProbePod(client)}
	t.passed = t.probe.RunProven(ctx).Passed()
	// A runtime that is broken already may be replaced.
	t.running, _ = e.Runtime.RunningContainers(ctx)
	return t, ctx.Err()
}

// run starts the build, and returns nil once it has taken over the containers, run the probe pod, and stayed up for the trial period.
func (t runtimeTrial) run(ctx context.Context, own containerd.Installation, build string) error {
	seat := t.Settings.Seat
	starting, cancel := context.WithTimeout(ctx, seat.TrialDeadline.Duration)
	defer cancel()
	err := own.BeginTrial(starting, build)
	if err == nil {
		err = wait.Until(starting, "containerd to serve", poll, nil, t.Runtime.CheckReady)
	}
	if err != nil {
		return fmt.Errorf("%w\n%s", err, strings.Join(systemd.LastOutput(ctx, "containerd", 1), "\n"))
	}
	began := time.Now()
	first, err := systemd.Describe(ctx, containerd.Unit)
	if err := cmp.Or(err, t.checkContainers(ctx)); err != nil {
		return err
	}
	retry := wait.Options{Interval: time.Second, Timeout: seat.TrialDeadline.Duration}
	err = retry.Until(ctx, "a pod to work as before", func(context.Context) error {
		if regressions := t.probe.RunProven(ctx).Regressions(t.passed, nil); len(regressions) > 0 {
			return errors.New(regressions.String())
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := wait.Sleep(ctx, seat.TrialPeriod.Duration-time.Since(began)); err != nil {
		return err
	}
	if last, err := systemd.Describe(ctx, containerd.Unit); err != nil || last.MainPID != first.MainPID {
		return cmp.Or(err, errors.New("containerd has exited"))
	}
	return t.Runtime.CheckReady(ctx)
}

// checkContainers fails if the runtime has lost the containers. Single ones may have ended by themselves.
func (t runtimeTrial) checkContainers(ctx context.Context) error {
	now, err := t.Runtime.RunningContainers(ctx)
	if err == nil && len(t.running) > 0 && !sets.New(now...).HasAny(t.running...) {
		return errors.New("it has taken over none of the running containers")
	}
	return err
}
