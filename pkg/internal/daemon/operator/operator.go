// Package operator is the controller's part in Operations: it plans them and runs their steps. Its state is in their
// status and every step can be repeated, so a new controller continues where the last one ended.
package operator

import (
	"context"
	"errors"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/drain"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/core/operation"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/system/opclient"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	// checkTimeout bounds one round of API requests.
	checkTimeout = 3 * kube.RequestTimeout
	recheckEvery = 5 * time.Minute
	recheckSoon  = 10 * time.Second
	poll         = 250 * time.Millisecond
)

// Operator carries out one Operation at a time.
type Operator struct {
	Client     kubernetes.Interface
	Operations opclient.Client
	// Config is the one of those clients. Without it, no API server is asked for its metrics.
	Config *rest.Config
	// Adopted says that the control plane is kubeadm's.
	Adopted bool
	Log     *slog.Logger

	due     wait.Trigger
	running *stepAttempt
	// needsCleanup says that some node may still have a NodeStep, or a reboot's cordon.
	needsCleanup bool
	hasSynced    bool
	// recheck raises due while something other than an Operation is being waited for.
	recheck *time.Timer
	// failingSince is when a check began to fail under an upgrade that is held.
	failingSince     time.Time
	lastCatchUpRetry time.Time
}

// Run carries out Operations until ctx ends.
func (o *Operator) Run(ctx context.Context) {
	o.due, o.needsCleanup = wait.NewTrigger(), true
	o.recheck = time.AfterFunc(recheckEvery, o.due.Raise)
	defer o.recheck.Stop()
	o.Operations.Watch(ctx, o.due.Raise)
	o.due.Reconcile(ctx, recheckEvery, func(context.Context) error { return o.sync(ctx) }, func(err error) {
		if !apierrors.IsConflict(err) {
			o.Log.Warn("could not advance an Operation", "error", err)
		}
	})
	if o.running != nil {
		<-o.running.ended
	}
}

// sync updates the status of every Operation, then runs the current step of the active one. The status is written first, so that
// a new controller finds each step that has begun. A step runs until term ends, and may outlast the call.
func (o *Operator) sync(term context.Context) error {
	ctx, cancel := context.WithTimeout(term, checkTimeout)
	defer cancel()
	all, err := o.Operations.List(ctx)
	if err != nil {
		return err
	}
	if err := o.yieldToRollback(ctx, all); err != nil {
		return err
	}
	active := operation.Active(all)
	for _, op := range all {
		before := op.Status
		if op.Status, err = o.nextStatus(ctx, op, active); err != nil {
			return err
		}
		if op == active {
			o.rollBackIfHarmful(ctx, op)
		}
		if err := o.writeStatus(ctx, op, before); err != nil {
			return err
		}
	}
	if active != nil && active.Status.Phase != v1alpha1.Running {
		active = nil
	}
	if err := errors.Join(o.syncAttempt(term, ctx, active), o.cleanUp(ctx, all)); err != nil || active != nil {
		return err
	}
	return o.catchUp(ctx, all)
}

// writeStatus stores an Operation's status if it differs from before.
func (o *Operator) writeStatus(ctx context.Context, op *v1alpha1.Operation, before v1alpha1.Status) error {
	op.Status.ObservedGeneration = op.Generation
	op.Status.Changes = operation.HideFlagValues(op.Status.Changes)
	if equality.Semantic.DeepEqual(before, op.Status) {
		return nil
	}
	if err := o.Operations.UpdateStatus(ctx, op); err != nil {
		return err
	}
	o.postEvent(ctx, op, before)
	return nil
}

// nextStatus returns an Operation's next status: queued, newly planned, or advanced by its running step. active
// is the Operation that may run.
func (o *Operator) nextStatus(ctx context.Context, op, active *v1alpha1.Operation) (v1alpha1.Status, error) {
	status, now := op.Status, time.Now()
	switch {
	case status.Phase.Ended():
		return status, nil
	case len(status.Steps) > 0:
		return operation.Advance(op.Spec.Controls, o.running.mergedStatus(op), now), nil
	case op.Spec.Abort:
		return status.WithPhase(v1alpha1.Aborted, "aborted before it began", now), nil
	case op != active && !op.Spec.DryRun:
		return status.WithPhase(v1alpha1.Queued, "waits for Operation "+active.Name, now), nil
	}
	status, err := o.plan(ctx, op.Spec.Job)
	switch {
	case err != nil && !wait.IsPermanent(err):
		return op.Status, err
	case err != nil:
		return status.WithPhase(v1alpha1.Refused, err.Error(), now), nil
	case op.Spec.DryRun:
		return status.WithPhase(v1alpha1.Planned, "nothing was changed", now), nil
	}
	return operation.Advance(op.Spec.Controls, status, now), nil
}

// syncAttempt makes sure that the running attempt is that of op's current step, or that none runs if op is nil.
// Between attempts it deletes all NodeSteps and lifts the cordons of reboots.
func (o *Operator) syncAttempt(term, ctx context.Context, op *v1alpha1.Operation) error {
	if o.running != nil && (op == nil || o.running.id != attemptID(op)) {
		o.running.cancel()
		<-o.running.ended
		o.running, o.needsCleanup = nil, true
	} else if op != nil && !o.hasSynced {
		// A new controller keeps the NodeSteps, which belong to the attempt that it resumes.
		o.needsCleanup = false
	}
	o.hasSynced = true
	if o.needsCleanup {
		if err := errors.Join(o.Operations.DeleteNodeSteps(ctx), kube.UncordonAll(ctx, o.Client, drain.Reboot)); err != nil {
			return err
		}
		o.needsCleanup = false
	}
	if o.running == nil && op != nil {
		o.running = o.startAttempt(term, op)
	}
	return nil
}

// postEvent posts an Event when a step begins, and when the Operation enters a phase other than Running.
func (o *Operator) postEvent(ctx context.Context, op *v1alpha1.Operation, before v1alpha1.Status) {
	s := op.Status
	if s.Phase == before.Phase && s.Progress == before.Progress {
		return
	}
	kind, reason := corev1.EventTypeNormal, string(s.Phase)
	if op.Err() != nil {
		kind = corev1.EventTypeWarning
	} else if s.Phase == v1alpha1.Running {
		reason = "StepStarted"
	}
	o.Log.Info("an Operation's status changed", "name", op.Name, "phase", s.Phase, "progress", s.Progress, "message", s.Message)
	now := metav1.Now()
	_, err := o.Client.CoreV1().Events(metav1.NamespaceDefault).Create(ctx, &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{GenerateName: "operation-"},
		InvolvedObject: corev1.ObjectReference{APIVersion: config.APIVersion, Kind: "Operation", Name: op.Name, UID: op.UID},
		Type:           kind, Reason: reason, Message: s.Message, Source: corev1.EventSource{Component: names.Controller},
		Count: 1, FirstTimestamp: now, LastTimestamp: now,
	}, metav1.CreateOptions{})
	if err != nil {
		o.Log.Warn("could not post an Event", "error", err)
	}
}
