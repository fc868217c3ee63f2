package controller

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	// leaderDeadline is each lease holder's time. It outlasts a leader's start, or a dead one's lease.
	// After a power cut the lease passes through checkpoints, which must not use up the time of the pod after them.
	leaderDeadline = 40 * time.Second
	// probeDeadline ends a probe of leaders that end whenever they lead.
	probeDeadline = 90 * time.Second
	probePoll     = 500 * time.Millisecond

	// When the next probe follows.
	afterChange  = 5 * time.Second
	afterUnknown = 3 * time.Second
	afterIdle    = 10 * time.Second
	afterWorking = 10 * time.Minute

	// untestedAfter tasks in a row that could not be set, the leader is published as untested. Fewer may be an API server's restart.
	untestedAfter = 3
)

// keepProbing probes now, after each change, and at a pace that suits the last result.
func (c *controller) keepProbing(ctx context.Context, component string, changed wait.Trigger, probe func(context.Context) (working bool, err error)) {
	due := time.Now()
	// settled is afterChange past the last change. Changes never put a probe off, and one always follows the last.
	var settled time.Time
	tasksNotSet := 0
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-changed:
			settled = time.Now().Add(afterChange)
			due = earlier(due, settled)
		case began := <-time.After(time.Until(due)):
			working, err := probe(ctx)
			if errors.Is(err, ErrTaskNotSet) {
				tasksNotSet++
			} else {
				tasksNotSet = 0
			}
			switch {
			case ctx.Err() != nil:
			case tasksNotSet >= untestedAfter:
				c.Log.Warn("the leader is untested", "component", component, "error", errors.Join(err, c.publishUntested(ctx, component, err)))
				due = time.Now().Add(afterIdle)
			case err != nil:
				c.Log.Warn("could not probe the leader", "component", component, "error", err)
				due = time.Now().Add(afterUnknown)
			case working:
				due = time.Now().Add(afterWorking)
			default:
				c.Log.Warn("no leader does any work", "component", component)
				due = time.Now().Add(afterIdle)
			}
			if settled.After(began) {
				due = earlier(due, settled)
			}
		}
	}
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

// probe sets a component a task and publishes whether it was done. After an
// error it publishes nothing: the component may have had the same trouble.
func (c *controller) probe(ctx context.Context, component string, set canary) (bool, error) {
	verdict := report.LeaderResult{Began: time.Now().UTC()}
	t, err := bounded(ctx, set)
	if err != nil {
		return false, fmt.Errorf("%w: %w", ErrTaskNotSet, err)
	}
	if t.remove != nil {
		defer t.remove(ctx)
	}
	working, holder, err := c.await(ctx, component, t)
	if err != nil {
		return false, err
	}
	verdict.Working, verdict.Host = working, hostOf(holder)
	return working, c.publish(ctx, names.LeadersConfigMap, component, verdict)
}

// await returns whether the task was done, and who led last. It polls, because the controller may not watch its canaries.
func (c *controller) await(ctx context.Context, component string, t task) (done bool, holder string, err error) {
	holderNow := func(ctx context.Context) (string, error) { return c.leaseHolder(ctx, component) }
	if holder, err = bounded(ctx, holderNow); err != nil {
		return false, "", err
	}
	began := time.Now()
	for heldSince := began; !done && time.Since(heldSince) < leaderDeadline && time.Since(began) < probeDeadline; {
		select {
		case <-ctx.Done():
			return false, "", ctx.Err()
		case <-time.After(probePoll):
		}
		if done, err = bounded(ctx, t.done); err != nil {
			return false, "", err
		}
		current, err := bounded(ctx, holderNow)
		if err != nil {
			return false, "", err
		}
		if current != holder {
			holder, heldSince = current, time.Now()
		}
	}
	return done, holder, nil
}

// bounded makes a stalled API an error, so that it is not taken for an idle leader.
func bounded[T any](ctx context.Context, request func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return request(ctx)
}

func (c *controller) leaseHolder(ctx context.Context, component string) (string, error) {
	lease, err := c.client.CoordinationV1().Leases(names.Namespace).Get(ctx, component, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	return ptr.Deref(lease.Spec.HolderIdentity, ""), nil
}

// hostOf drops the part of a holder's identity that is new with each process.
func hostOf(holder string) string {
	if end := strings.LastIndex(holder, "_"); end >= 0 {
		return holder[:end]
	}
	return holder
}

// Probe sets the controller manager or the scheduler a task from outside the controller, and publishes the verdict.
func Probe(ctx context.Context, client kubernetes.Interface, pauseImage, component string) (working bool, err error) {
	c := &controller{Options: Options{PauseImage: pauseImage, Log: slog.New(slog.DiscardHandler)}, client: client}
	return c.probe(ctx, component, c.canaries()[component])
}

func (c *controller) canaries() map[string]canary {
	return map[string]canary{names.ControllerManager: c.editDaemonSet, names.Scheduler: c.createPod}
}
