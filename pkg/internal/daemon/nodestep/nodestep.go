// Package nodestep is a node's part in Operations: it carries out the fixed set of actions that a NodeStep can name.
package nodestep

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/artifact/bundle"
	"github.com/bootlet/bootlet/pkg/internal/core/operation"
	"github.com/bootlet/bootlet/pkg/internal/feature/backup"
	"github.com/bootlet/bootlet/pkg/internal/feature/certs"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/system/systemd"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	poll = 250 * time.Millisecond
	// patience ends an action before the controller stops waiting, so that it hears why.
	patience = 14 * time.Minute
)

// record is the last order that this node took. An unfinished one goes on after a boot, with or without the API.
type record struct {
	Order  operation.Order  `json:"order"`
	Answer operation.Answer `json:"answer"`
	Began  time.Time        `json:"began"`
	// Rebooting says that the node has been told to restart.
	Rebooting bool `json:"rebooting,omitempty"`
}

func recordFile() statefile.File[record] {
	return statefile.File[record]{Dir: nodestate.State(), Name: "step.json", Version: 1}
}

// Forget keeps the next agent from going on with the last order.
func Forget() error { return errors.Join(recordFile().Remove(), fsutil.Remove(lastGoodEtcd)) }

// Runner carries out one order at a time.
type Runner struct {
	Settings nodestate.Settings
	Runtime  *cri.Client
	Log      *slog.Logger
	// Tell hears each answer.
	Tell func(operation.Answer)

	record record
}

// Run works until ctx ends. It does not interrupt an action: each leaves the node well.
func (r *Runner) Run(ctx context.Context) {
	if r.record, _ = recordFile().Read(); r.record.Answer.ID != "" { // a lost record costs one repeat
		r.Tell(r.record.Answer)
	}
	due := wait.NewTrigger()
	var orders *kube.Mirror[*operation.NodeStep]
	due.Reconcile(ctx, time.Hour, func(context.Context) error {
		if r.record.Answer.State == operation.StateRunning {
			if err := r.finish(ctx); err != nil {
				return err
			}
		}
		if orders == nil {
			config, err := kube.Config(nodestate.KubeletKubeconfig)
			if err != nil {
				return err
			}
			client, err := operation.NewClient(config)
			if err != nil {
				return err
			}
			orders = new(client.WatchNode(ctx, r.Settings.Name, due.Raise))
		}
		step, known := orders.One()
		if !known || step.Spec.ID == r.record.Order.ID {
			return nil
		}
		taken := record{Order: step.Spec, Answer: operation.Answer{ID: step.Spec.ID, State: operation.StateRunning}, Began: time.Now()}
		if err := recordFile().Write(taken); err != nil {
			r.Tell(operation.Answer{ID: step.Spec.ID, State: operation.StateFailed, Message: err.Error()})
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
	if r.record.Answer.State = operation.StateDone; err != nil {
		r.Log.Warn("the step failed", "action", order.Action, "error", err)
		r.record.Answer.State, r.record.Answer.Message = operation.StateFailed, operation.Brief(err.Error())
	}
	err = recordFile().Write(r.record)
	// The agent holds the old certificates too. Its successor gives the answer.
	if err == nil && slices.Contains([]operation.Action{operation.Renew, operation.Trust, operation.Reissue, operation.Drop}, order.Action) {
		if err = systemd.Restart(ctx, nodestate.AgentUnit); ctx.Err() != nil {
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

func (r *Runner) perform(ctx context.Context, order operation.Order) (err error) {
	switch order.Action {
	case operation.Check:
		return checkEtcd(ctx, r.Settings.Name, order.Spare)
	case operation.Fetch:
		return r.fetch(ctx, order)
	case operation.Tidy:
		return bundle.Withdraw()
	case operation.RebootNode:
		return r.reboot(ctx, order.Spare)
	case operation.TryBootlet:
		return r.tryBootlet(ctx, order)
	}
	if r.Settings.Adoption != nil {
		return operation.ErrKubeadms
	}
	// These restart this node's etcd member, which the others must be there to cover.
	if order.Action == operation.Trust || order.Action == operation.Drop {
		if err := checkEtcd(ctx, r.Settings.Name, false); err != nil {
			return err
		}
	}
	keys := certs.Node{Settings: r.Settings, Runtime: r.Runtime}
	switch order.Action {
	case operation.Backup:
		path, err := backup.SaveForOperation(ctx, r.record.Began)
		r.record.Answer.Message = "saved " + path
		return err
	case operation.Configure:
		return r.configure(ctx, keys, order.Etcd)
	case operation.Record:
		return recordSettings(ctx)
	case operation.Renew:
		return keys.Renew(ctx, r.record.Began)
	case operation.NewAuthorities:
		r.record.Answer.CA, err = keys.NewAuthorities(ctx, order.Operation)
		return err
	case operation.Trust:
		return keys.Trust(ctx, order.Operation, order.CA)
	case operation.Reissue:
		return keys.Reissue(ctx, order.Operation, order.CA)
	case operation.Drop:
		return keys.Drop(ctx, order.Operation, order.CA)
	}
	return fmt.Errorf("this node's bootlet does not know the action %.40q\nupgrade bootlet first", order.Action)
}
