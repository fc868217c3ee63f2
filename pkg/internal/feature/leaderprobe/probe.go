// Package leaderprobe tests whether the leading controller manager and scheduler work. A component can be healthy and
// hold its lease while it processes nothing, so the probe creates a test object and waits for the leader to act on it.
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
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	// leaderTimeout is how long each lease holder has to process the test object. It exceeds a leader's start, and a dead leader's
	// lease. It restarts for each holder: after a power cut, checkpoints hold the lease before the pod does.
	leaderTimeout = 40 * time.Second
	// probeTimeout limits a whole probe, in case each new leader crashes and the lease keeps moving.
	probeTimeout = 90 * time.Second
	probePoll    = 250 * time.Millisecond

	// The delay until the next probe, by the event or result before it.
	afterChange  = 5 * time.Second
	afterUnknown = 3 * time.Second
	afterIdle    = 10 * time.Second
	afterWorking = 10 * time.Minute

	// untestedAfter is how many test objects in a row must fail to be created before the leader is published as untested.
	// Fewer failures may be only an API server's restart.
	untestedAfter = 3
)

// Prober tests whether the leading controller manager and scheduler do their work, and publishes the results.
type Prober struct {
	Client kubernetes.Interface
	// PauseImage is the image of the test pods, which never run.
	PauseImage string
	// AllTasks adds the tasks of the tier checks.OnLeader.
	AllTasks bool
	// Log is needed by Run, and for test pods that cannot be deleted.
	Log *slog.Logger
}

// Probe gives the controller manager or the scheduler a test object once, and publishes whether it was processed.
// With AllTasks, the leader must also do each task that its predecessor did.
func (p Prober) Probe(ctx context.Context, component string) (working bool, err error) {
	if component == names.Scheduler {
		return p.probe(ctx, component, p.createPod)
	}
	return p.probe(ctx, component, p.editDaemonSet)
}

// Run probes a component until ctx ends.
func (p Prober) Run(ctx context.Context, component string, changed wait.Trigger) {
	p.probeLoop(ctx, component, changed, func(ctx context.Context) (bool, error) { return p.Probe(ctx, component) })
}

// probeLoop calls probe at once, after each change, and after a delay that depends on the last result.
func (p Prober) probeLoop(ctx context.Context, component string, changed wait.Trigger, probe func(context.Context) (bool, error)) {
	due := time.Now()
	// settled is afterChange past the last change. A change never delays a probe, and a probe always follows the last change.
	var settled time.Time
	createFailures := 0
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-changed:
			settled = time.Now().Add(afterChange)
			due = earlier(due, settled)
		case began := <-time.After(time.Until(due)):
			working, err := probe(ctx)
			if errors.Is(err, ErrTestObjectNotCreated) {
				createFailures++
			} else {
				createFailures = 0
			}
			switch {
			case ctx.Err() != nil:
			case createFailures >= untestedAfter:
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

// probe creates a test object, and publishes whether the component's leader processed it.
// After an API error it publishes nothing, because the same error may have stopped the leader.
func (p Prober) probe(ctx context.Context, component string, create func(context.Context) (testObject, error)) (bool, error) {
	began := time.Now().UTC()
	object, err := kube.WithRequestTimeout(ctx, create)
	if err != nil {
		return false, fmt.Errorf("%w: %w", ErrTestObjectNotCreated, err)
	}
	if object.remove != nil {
		defer object.remove(ctx)
	}
	working, holder, err := p.waitProcessed(ctx, component, object)
	if err != nil {
		return false, err
	}
	result, err := p.lastResult(ctx, component)
	if err != nil {
		return false, err
	}
	switch {
	case !working:
		result.Working, result.Holder, result.LastMissed = false, holder, nil
	case !p.AllTasks:
		result.Working, result.Holder = true, ""
	default:
		if result, err = p.runTasks(ctx, component, holder, result); err != nil {
			return false, err
		}
	}
	result.Began, result.Host, result.Untested = began, hostOf(holder), ""
	return result.Working, kube.Publish(ctx, p.Client, names.LeadersConfigMap, component, result)
}

// lastResult returns the component's published result, which is empty before its first probe.
func (p Prober) lastResult(ctx context.Context, component string) (report.LeaderResult, error) {
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
	defer cancel()
	published, err := p.Client.CoreV1().ConfigMaps(names.Namespace).Get(ctx, names.LeadersConfigMap, metav1.GetOptions{})
	if err != nil {
		return report.LeaderResult{}, err
	}
	return report.ParseLeaderResults(published)[component], nil
}

// waitProcessed reports whether the test object was processed in time, and returns the last lease holder.
// It polls, because the controller has no right to watch the test objects.
func (p Prober) waitProcessed(ctx context.Context, component string, object testObject) (done bool, holder string, err error) {
	holderNow := func(ctx context.Context) (string, error) { return p.leaseHolder(ctx, component) }
	if holder, err = kube.WithRequestTimeout(ctx, holderNow); err != nil {
		return false, "", err
	}
	began := time.Now()
	for heldSince := began; !done && time.Since(heldSince) < leaderTimeout && time.Since(began) < probeTimeout; {
		if err := wait.Sleep(ctx, probePoll); err != nil {
			return false, "", err
		}
		if done, err = kube.WithRequestTimeout(ctx, object.processed); err != nil {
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
		return "", kube.IgnoreNotFound(err)
	}
	return ptr.Deref(lease.Spec.HolderIdentity, ""), nil
}

// hostOf returns the host name in a lease holder's identity, without the suffix that is new for each process.
func hostOf(holder string) string {
	if end := strings.LastIndex(holder, "_"); end >= 0 {
		return holder[:end]
	}
	return holder
}

// maxReason limits the length of a published reason. A user's webhook may have written it, and every node watches the ConfigMap.
const maxReason = 400

// ErrTestObjectNotCreated means that the API did not accept a probe's pod or DaemonSet, as when an admission policy refuses it.
var ErrTestObjectNotCreated = errors.New("its test object could not be created")

// PublishUntested publishes why a component's leader cannot be tested. Its last result is kept, and the next one replaces both.
func (p Prober) PublishUntested(ctx context.Context, component string, reason error) error {
	result, err := p.lastResult(ctx, component)
	if err != nil {
		return err
	}
	result.Untested = fmt.Sprintf("%.*s", maxReason, ui.SafeLine(reason.Error()))
	return kube.Publish(ctx, p.Client, names.LeadersConfigMap, component, result)
}
