package operator

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// stepTimeout bounds each wait of a step. A new controller starts it again, so an outage fails no step.
const stepTimeout = 15 * time.Minute

// stepAttempt is one run of one step.
type stepAttempt struct {
	*Operator
	id     string
	op     *v1alpha1.Operation
	number int
	cancel context.CancelFunc
	ended  chan struct{}

	mu      sync.Mutex
	step    v1alpha1.Step
	learned v1alpha1.StepOutputs
}

// attemptID identifies the current attempt of op's current step. It is empty once every step has ended.
func attemptID(op *v1alpha1.Operation) string {
	i := op.Status.CurrentStep()
	if i == len(op.Status.Steps) {
		return ""
	}
	return fmt.Sprintf("%s-%d-%d", op.UID, i+1, op.Status.Steps[i].Attempt)
}

// startAttempt runs op's current step in the background.
func (o *Operator) startAttempt(ctx context.Context, op *v1alpha1.Operation) *stepAttempt {
	i := op.Status.CurrentStep()
	a := &stepAttempt{
		Operator: o, id: attemptID(op), op: op, number: i + 1, ended: make(chan struct{}),
		step: op.Status.Steps[i], learned: op.Status.StepOutputs,
	}
	a.step.Nodes = slices.Clone(a.step.Nodes)
	ctx, a.cancel = context.WithCancel(ctx)
	go func() {
		defer close(a.ended)
		err := a.performAndCheck(ctx, op.Status.Steps[i])
		if ctx.Err() != nil {
			return
		}
		a.update(func() {
			a.step.FinishedAt, a.step.RequiredChecks = metav1.Now(), nil
			a.step.State, a.step.Message = v1alpha1.StateDone, ""
			if err != nil {
				a.step.State, a.step.Message = v1alpha1.StateFailed, v1alpha1.SafeMessage(err.Error())
			}
		})
	}()
	return a
}

// perform carries out a step's action. An action with no case of its own is sent to the step's nodes as a NodeStep.
func (a *stepAttempt) perform(ctx context.Context, step v1alpha1.Step) error {
	// An upgrade may have been held here for days. Its Record steps name every control-plane node of the plan.
	isRecord := func(s v1alpha1.Step) bool { return s.Action == v1alpha1.Record }
	if i := slices.IndexFunc(a.op.Status.Steps, isRecord); step.Irreversible && i >= 0 {
		if err := a.checkNoneJoined(ctx, nodesOf(a.op.Status.Steps[i])); err != nil {
			return err
		}
	}
	switch step.Action {
	case v1alpha1.Check:
		return a.checkNodes(ctx, step)
	case v1alpha1.Fetch:
		return a.fetch(ctx, step)
	case v1alpha1.Configure, v1alpha1.ApplySettings, v1alpha1.ApplyAddons, v1alpha1.Record:
		return a.configure(ctx, step)
	case v1alpha1.Roll, v1alpha1.RollKubelets:
		return a.rollOut(ctx, step)
	case v1alpha1.Restart:
		return a.restart(ctx, step)
	case v1alpha1.RebootNode:
		return a.reboot(ctx, step.Nodes[0].Name)
	case v1alpha1.AnnounceCA, v1alpha1.PublishCA:
		return a.publishCA(ctx, step.Action == v1alpha1.PublishCA)
	case v1alpha1.CheckDependents:
		return a.checkDependents(ctx)
	case v1alpha1.PublishEndpoint:
		return a.publishEndpoint(ctx, step)
	case v1alpha1.Tidy:
		return a.tidy(ctx, step)
	case v1alpha1.UseKeys, v1alpha1.DropKeys:
		return a.changeKeys(ctx, step)
	case v1alpha1.RenewTokens:
		return a.renewTokens(ctx)
	case v1alpha1.WaitForClients:
		return wait.Sleep(ctx, tokenRereadTime)
	}
	spec := a.stepSpec(step.Action)
	if step.Build != nil {
		spec.Builds = []v1alpha1.Binary{*step.Build}
	}
	return a.runOnNodes(ctx, spec, nodesOf(step)...)
}

// mergedStatus returns op's status with this attempt's progress, if the attempt belongs to op. The attempt may be nil.
func (a *stepAttempt) mergedStatus(op *v1alpha1.Operation) v1alpha1.Status {
	status := op.Status
	if a == nil || a.id != attemptID(op) {
		return status
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	status.Steps, status.StepOutputs = slices.Clone(status.Steps), a.learned
	status.Steps[a.number-1] = a.step
	status.Steps[a.number-1].Nodes = slices.Clone(a.step.Nodes)
	return status
}

// update changes the attempt's progress under its lock, and triggers a sync that writes it to the status.
func (a *stepAttempt) update(change func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	change()
	a.due.Raise()
}

// setMessage shows text as the step's message in the Operation's status.
func (a *stepAttempt) setMessage(text string) {
	if text = v1alpha1.SafeMessage(text); text != a.step.Message { // only this attempt's goroutine writes it
		a.update(func() { a.step.Message = text })
	}
}

// until calls check until it succeeds, and shows each failure as the step's message. It retries through an outage of the API,
// and returns at once if the error is wait.Permanent or the API rejects an object as invalid.
func (a *stepAttempt) until(ctx context.Context, what string, timeout time.Duration, check func(context.Context) error) error {
	// A check of a large cluster is costly. A pause in proportion to its duration limits the load, and keeps small clusters fast.
	pause := func(_, check time.Duration) time.Duration { return poll + min(4*check, time.Second) }
	return wait.Options{Pause: pause, Timeout: timeout, OnRetry: a.setMessage}.Until(ctx, what, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, checkTimeout)
		defer cancel()
		err := check(ctx)
		if apierrors.IsInvalid(err) && !wait.IsPermanent(err) {
			return wait.Permanent(err)
		}
		return err
	})
}

func nodesOf(step v1alpha1.Step) (nodes []string) {
	for _, n := range step.Nodes {
		nodes = append(nodes, n.Name)
	}
	return nodes
}
