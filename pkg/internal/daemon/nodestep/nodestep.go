// Package nodestep is a node's part in Operations: it carries out the fixed set of actions that a NodeStep can name.
package nodestep

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/artifact/bundle"
	"github.com/bootlet/bootlet/pkg/internal/core/operation"
	"github.com/bootlet/bootlet/pkg/internal/feature/backup"
	"github.com/bootlet/bootlet/pkg/internal/feature/certs"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/system/opclient"
	"github.com/bootlet/bootlet/pkg/internal/system/systemd"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	poll = 250 * time.Millisecond
	// actionTimeout is shorter than the controller's wait for a step, so that the controller receives the reason for a timeout.
	actionTimeout = 14 * time.Minute
)

// Executor carries out this node's NodeSteps, one at a time.
type Executor struct {
	Node     nodestate.Node
	Settings nodestate.Settings
	Runtime  *cri.Client
	Log      *slog.Logger
	// Report receives the step's result whenever it changes.
	Report func(v1alpha1.StepResult)

	state nodestate.StepState
}

// Run resumes an unfinished step, then carries out each new NodeStep until ctx ends. A step that is withdrawn
// still runs to its end, so that it leaves the node healthy.
func (e *Executor) Run(ctx context.Context) {
	e.state, _ = e.Node.StepFile().Read() // without the file, the step is repeated
	if e.state.Result.ID != "" {
		e.Report(e.state.Result)
	}
	due := wait.NewTrigger()
	var steps *kube.Cache[*v1alpha1.NodeStep]
	due.Reconcile(ctx, time.Hour, func(context.Context) error {
		if err := e.endInterruptedTrial(ctx); err != nil {
			return err
		}
		if e.state.Result.State == v1alpha1.StateRunning {
			if err := e.runStep(ctx); err != nil {
				return err
			}
		}
		if steps == nil {
			config, err := kube.Config(e.Node.Path(nodestate.KubeletKubeconfig))
			if err != nil {
				return err
			}
			client, err := opclient.New(config)
			if err != nil {
				return err
			}
			steps = new(client.WatchNodeStep(ctx, e.Settings.Name, due.Raise))
		}
		step, known := steps.One()
		if !known || step.Spec.ID == e.state.Spec.ID {
			return nil
		}
		running := v1alpha1.StepResult{ID: step.Spec.ID, State: v1alpha1.StateRunning}
		taken := nodestate.StepState{Spec: step.Spec, Result: running, Began: time.Now()}
		if err := e.Node.StepFile().Write(taken); err != nil {
			e.Report(v1alpha1.StepResult{ID: step.Spec.ID, State: v1alpha1.StateFailed, Message: err.Error()})
			return err
		}
		e.state = taken
		e.Report(taken.Result)
		due.Raise()
		return nil
	}, func(err error) { e.Log.Warn("could not take part in an Operation", "error", err) })
}

// runStep performs the current step, and stores and reports its result.
func (e *Executor) runStep(ctx context.Context) error {
	spec := e.state.Spec
	e.Log.Info("carrying out a step of an Operation", "action", spec.Action, "id", spec.ID)
	acting, cancel := context.WithTimeout(ctx, actionTimeout)
	defer cancel()
	err := e.perform(acting, spec)
	if ctx.Err() != nil {
		return nil // the next agent begins it again
	}
	e.state.Result.State = v1alpha1.StateDone
	if err != nil {
		e.Log.Warn("the step failed", "action", spec.Action, "error", err)
		e.state.Result.State, e.state.Result.Message = v1alpha1.StateFailed, v1alpha1.SafeMessage(err.Error())
	}
	err = e.Node.StepFile().Write(e.state)
	// The agent has loaded the old certificates too, so it restarts. The next agent reports the result.
	if err == nil && slices.Contains([]v1alpha1.Action{v1alpha1.Renew, v1alpha1.Trust, v1alpha1.Reissue, v1alpha1.Drop}, spec.Action) {
		err = systemd.Restart(ctx, nodestate.AgentUnit)
		if ctx.Err() != nil {
			return nil
		}
	}
	e.Report(e.state.Result)
	return err
}

// warn logs a warning, and adds it to the step's result so that the Operation shows it.
func (e *Executor) warn(warning string) {
	e.Log.Warn(warning)
	e.state.Result.Message = warning
}

// perform carries out the action of a NodeStep.
func (e *Executor) perform(ctx context.Context, spec v1alpha1.NodeStepSpec) (err error) {
	switch spec.Action {
	case v1alpha1.Check:
		return e.checkEtcd(ctx, spec.KeepQuorum)
	case v1alpha1.Fetch:
		return e.fetch(ctx, spec)
	case v1alpha1.Tidy:
		return bundle.RemoveStored(e.Node)
	case v1alpha1.RebootNode:
		return e.reboot(ctx, spec.KeepQuorum)
	case v1alpha1.TryBootlet:
		return e.tryBootlet(ctx, spec)
	}
	if e.Settings.Adopted() {
		return operation.ErrManagedByKubeadm
	}
	// These restart this node's etcd member, so all members must be healthy first.
	if spec.Action == v1alpha1.Trust || spec.Action == v1alpha1.Drop {
		if err := e.checkEtcd(ctx, false); err != nil {
			return err
		}
	}
	keys := certs.Manager{Node: e.Node, Settings: e.Settings, Runtime: e.Runtime}
	switch spec.Action {
	case v1alpha1.Backup:
		path, err := backup.SaveForOperation(ctx, e.Node, e.state.Began)
		e.state.Result.Message = "saved " + path
		return err
	case v1alpha1.Configure:
		return e.configure(ctx, keys, spec.Etcd)
	case v1alpha1.Record:
		return e.recordSettings(ctx, spec)
	case v1alpha1.ApplySettings:
		return e.applySettings(ctx, spec)
	case v1alpha1.ApplyAddons:
		return e.applyAddons(ctx, spec.Switched)
	case v1alpha1.NewKeys, v1alpha1.AcceptKeys, v1alpha1.UseKeys, v1alpha1.RewriteSecrets, v1alpha1.RenewTokens, v1alpha1.DropKeys:
		return e.rotateKeys(ctx, keys, spec)
	case v1alpha1.Renew:
		return keys.Renew(ctx, e.state.Began)
	case v1alpha1.NewAuthorities:
		e.state.Result.CA, err = keys.NewAuthorities(ctx, spec.Operation)
		return err
	case v1alpha1.Trust:
		return keys.TrustNextCA(ctx, spec.Operation, spec.CA)
	case v1alpha1.Reissue:
		return keys.Reissue(ctx, spec.Operation, spec.CA)
	case v1alpha1.Drop:
		return keys.DropOldCA(ctx, spec.Operation, spec.CA)
	}
	return hint.Errorf("this node's bootlet does not know the action %.40q", spec.Action).Fix("upgrade bootlet first")
}
