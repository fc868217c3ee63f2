package leaderprobe

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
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

// Prober tests whether the leading controller manager and scheduler do their work, and publishes the results.
type Prober struct {
	Client kubernetes.Interface
	// PauseImage is the image of the test pods, which never run.
	PauseImage string
	// Log is needed by Run, and for test pods that cannot be deleted.
	Log *slog.Logger
}

// Probe gives the controller manager or the scheduler a test object once, and publishes whether it was processed.
func (p Prober) Probe(ctx context.Context, component string) (working bool, err error) {
	if component == names.Scheduler {
		return p.probe(ctx, component, p.createPod)
	}
	return p.probe(ctx, component, p.editDaemonSet)
}

// Run probes a component until ctx ends.
func (p Prober) Run(ctx context.Context, component string, changed wait.Trigger) {
	p.keepProbing(ctx, component, changed, func(ctx context.Context) (bool, error) { return p.Probe(ctx, component) })
}

// keepProbing probes now, after each change, and at a pace that suits the last result.
func (p Prober) keepProbing(ctx context.Context, component string, changed wait.Trigger, probe func(context.Context) (bool, error)) {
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
				publishErr := p.PublishUntested(ctx, component, err)
				p.Log.Warn("the leader is untested", "component", component, "error", errors.Join(err, publishErr))
				due = time.Now().Add(afterIdle)
			case err != nil:
				p.Log.Warn("could not probe the leader", "component", component, "error", err)
				due = time.Now().Add(afterUnknown)
			case working:
				due = time.Now().Add(afterWorking)
			default:
				p.Log.Warn("no leader does any work", "component", component)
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
func (p Prober) probe(ctx context.Context, component string, create func(context.Context) (task, error)) (bool, error) {
	verdict := report.LeaderResult{Began: time.Now().UTC()}
	t, err := kube.WithRequestTimeout(ctx, create)
	if err != nil {
		return false, fmt.Errorf("%w: %w", ErrTaskNotSet, err)
	}
	if t.remove != nil {
		defer t.remove(ctx)
	}
	working, holder, err := p.await(ctx, component, t)
	if err != nil {
		return false, err
	}
	verdict.Working, verdict.Host = working, hostOf(holder)
	return working, kube.Publish(ctx, p.Client, names.LeadersConfigMap, component, verdict)
}

// await returns whether the task was done, and who led last. It polls, because the controller may not watch its canaries.
func (p Prober) await(ctx context.Context, component string, t task) (done bool, holder string, err error) {
	holderNow := func(ctx context.Context) (string, error) { return p.leaseHolder(ctx, component) }
	if holder, err = kube.WithRequestTimeout(ctx, holderNow); err != nil {
		return false, "", err
	}
	began := time.Now()
	for heldSince := began; !done && time.Since(heldSince) < leaderDeadline && time.Since(began) < probeDeadline; {
		if err := wait.Sleep(ctx, probePoll); err != nil {
			return false, "", err
		}
		if done, err = kube.WithRequestTimeout(ctx, t.done); err != nil {
			return false, "", err
		}
		current, err := kube.WithRequestTimeout(ctx, holderNow)
		if err != nil {
			return false, "", err
		}
		if current != holder {
			holder, heldSince = current, time.Now()
		}
	}
	return done, holder, nil
}

func (p Prober) leaseHolder(ctx context.Context, component string) (string, error) {
	lease, err := p.Client.CoordinationV1().Leases(names.Namespace).Get(ctx, component, metav1.GetOptions{})
	if err != nil {
		return "", kube.UnlessGone(err)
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
