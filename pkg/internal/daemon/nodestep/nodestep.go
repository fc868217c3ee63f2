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
	// patience ends an action before the controller stops waiting, so that it hears why.
	patience = 14 * time.Minute
)

// Runner carries out one order at a time.
type Runner struct {
	Node     nodestate.Node
	Settings nodestate.Settings
	Runtime  *cri.Client
	Log      *slog.Logger
	// Tell hears each answer.
	Tell func(v1alpha1.Answer)

	record nodestate.StepState
}

// Run works until ctx ends. It does not interrupt an action: each leaves the node well.
func (r *Runner) Run(ctx context.Context) {
	r.record, _ = r.Node.StepFile().Read() // without the file, the step is repeated
	if r.record.Answer.ID != "" {
		r.Tell(r.record.Answer)
	}
	due := wait.NewTrigger()
	var orders *kube.Mirror[*v1alpha1.NodeStep]
	due.Reconcile(ctx, time.Hour, func(context.Context) error {
		if r.record.Answer.State == v1alpha1.StateRunning {
			if err := r.finish(ctx); err != nil {
				return err
			}
		}
		if orders == nil {
			config, err := kube.Config(r.Node.Path(nodestate.KubeletKubeconfig))
			if err != nil {
				return err
			}
			client, err := opclient.New(config)
			if err != nil {
				return err
			}
			orders = new(client.WatchNode(ctx, r.Settings.Name, due.Raise))
		}
		step, known := orders.One()
		if !known || step.Spec.ID == r.record.Order.ID {
			return nil
		}
		running := v1alpha1.Answer{ID: step.Spec.ID, State: v1alpha1.StateRunning}
		taken := nodestate.StepState{Order: step.Spec, Answer: running, Began: time.Now()}
		if err := r.Node.StepFile().Write(taken); err != nil {
			r.Tell(v1alpha1.Answer{ID: step.Spec.ID, State: v1alpha1.StateFailed, Message: err.Error()})
			return err
		}
		r.record = taken
		r.Tell(taken.Answer)
		due.Raise()
		return nil
	}, func(err error) { r.Log.Warn("could not take part in an Operation", "error", err) })
}

func (r *Runner) finish(ctx context.Context) error {
	order := r.record.Order
	r.Log.Info("carrying out a step of an Operation", "action", order.Action, "id", order.ID)
	acting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err := r.perform(acting, order)
	if ctx.Err() != nil {
		return nil // the next agent begins it again
	}
	r.record.Answer.State = v1alpha1.StateDone
	if err != nil {
		r.Log.Warn("the step failed", "action", order.Action, "error", err)
		r.record.Answer.State, r.record.Answer.Message = v1alpha1.StateFailed, v1alpha1.Brief(err.Error())
	}
	err = r.Node.StepFile().Write(r.record)
	// The agent holds the old certificates too. Its successor gives the answer.
	if err == nil && slices.Contains([]v1alpha1.Action{v1alpha1.Renew, v1alpha1.Trust, v1alpha1.Reissue, v1alpha1.Drop}, order.Action) {
		err = systemd.Restart(ctx, nodestate.AgentUnit)
		if ctx.Err() != nil {
			return nil
		}
	}
	r.Tell(r.record.Answer)
	return err
}

// warn tells the journal and the Operation of something that a step has done besides its work.
func (r *Runner) warn(warning string) {
	r.Log.Warn(warning)
	r.record.Answer.Message = warning
}

func (r *Runner) perform(ctx context.Context, order v1alpha1.NodeStepSpec) (err error) {
	switch order.Action {
	case v1alpha1.Check:
		return r.checkEtcd(ctx, order.Spare)
	case v1alpha1.Fetch:
		return r.fetch(ctx, order)
	case v1alpha1.Tidy:
		return bundle.Withdraw(r.Node)
	case v1alpha1.RebootNode:
		return r.reboot(ctx, order.Spare)
	case v1alpha1.TryBootlet:
		return r.tryBootlet(ctx, order)
	}
	if r.Settings.Adopted() {
		return operation.ErrKubeadms
	}
	// These restart this node's etcd member, which the others must be there to cover.
	if order.Action == v1alpha1.Trust || order.Action == v1alpha1.Drop {
		if err := r.checkEtcd(ctx, false); err != nil {
			return err
		}
	}
	keys := certs.Manager{Node: r.Node, Settings: r.Settings, Runtime: r.Runtime}
	switch order.Action {
	case v1alpha1.Backup:
		path, err := backup.SaveForOperation(ctx, r.Node, r.record.Began)
		r.record.Answer.Message = "saved " + path
		return err
	case v1alpha1.Configure:
		return r.configure(ctx, keys, order.Etcd)
	case v1alpha1.Record:
		return r.recordSettings(ctx)
	case v1alpha1.Renew:
		return keys.Renew(ctx, r.record.Began)
	case v1alpha1.NewAuthorities:
		r.record.Answer.CA, err = keys.NewAuthorities(ctx, order.Operation)
		return err
	case v1alpha1.Trust:
		return keys.Trust(ctx, order.Operation, order.CA)
	case v1alpha1.Reissue:
		return keys.Reissue(ctx, order.Operation, order.CA)
	case v1alpha1.Drop:
		return keys.Drop(ctx, order.Operation, order.CA)
	}
	return hint.Errorf("this node's bootlet does not know the action %.40q", order.Action).Fix("upgrade bootlet first")
}
