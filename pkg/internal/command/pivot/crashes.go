package pivot

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
	"github.com/bootlet/bootlet/pkg/internal/system/seatdir"
	"github.com/bootlet/bootlet/pkg/internal/system/systemd"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	// maxFailures is the number of failures that ends a step.
	// The kubelet restarts a container at once after the first, and backs off after that.
	maxFailures = 2
	crashPoll   = 500 * time.Millisecond
	logLines    = 8
)

// ComponentError is the error of a component that does not work with its spec. A recovery then tries another spec.
type ComponentError struct {
	Component string
	Err       error
}

func (e ComponentError) Error() string { return e.Err.Error() }

// crashHistory holds the failures since the first watched step began.
type crashHistory struct {
	since time.Time
	// apiReadyAt is when the second watched step began. Until then, the API server's clients may exit because it is not up.
	apiReadyAt time.Time
	exits      cri.Exits
	byPod      map[string]podFailures
	fallbacks  int
}

// podFailures counts a pod's containers that have exited with an error, and those that could not be started.
type podFailures struct{ exits, starts int }

// with returns the counts with one more ended container.
func (f podFailures) with(ended cri.Details) podFailures {
	switch {
	case ended.ExitCode == 0:
	case ended.Started:
		f.exits++
	default:
		f.starts++
	}
	return f
}

// exceedsLimit reports whether the pod has failed maxFailures times.
// One failed start does not count: a kubelet that gives up the seat cancels the starts that it has begun.
func (f podFailures) exceedsLimit() bool { return f.exits+max(f.starts-1, 0) >= maxFailures }

// WatchForCrashes wraps a step so that it ends after StepTimeout, or as soon as a component keeps crashing.
func (p *Pivot) WatchForCrashes(do func(context.Context, *ui.Step) error) func(context.Context, *ui.Step) error {
	return func(ctx context.Context, step *ui.Step) error {
		seatDir := seatdir.Open(p.Node, p.Settings, p.Runtime)
		if p.crashes.since.IsZero() {
			p.crashes = crashHistory{since: time.Now(), exits: cri.Exits{}, byPod: map[string]podFailures{}, fallbacks: seatDir.Read().Fallbacks}
		} else if p.crashes.apiReadyAt.IsZero() {
			p.crashes.apiReadyAt = time.Now()
		}
		ctx, cancel := context.WithTimeout(ctx, p.StepTimeout)
		defer cancel()
		ctx, fail := context.WithCancelCause(ctx)
		var watching sync.WaitGroup
		watching.Go(func() {
			for wait.Sleep(ctx, p.Settings.Seat.ScaleDuration(crashPoll)) == nil {
				if err := p.checkCrashLoops(ctx, seatDir.Read()); err != nil {
					fail(err)
				}
			}
		})
		err := do(ctx, step)
		fail(nil)
		watching.Wait()
		return err
	}
}

// checkCrashLoops fails if the kubelet, or a container of one of bootlet's components, has failed too often.
func (p *Pivot) checkCrashLoops(ctx context.Context, seat seatdir.View) error {
	if times := seat.Fallbacks - p.crashes.fallbacks; times >= maxFailures {
		return crashLoopError("the kubelet", "kubelet", times, systemd.LastLines(ctx, nodestate.KubeletUnit, logLines))
	}
	for c, details := range p.crashes.exits.Collect(ctx, p.Runtime, p.crashes.watches) {
		pod := p.crashes.byPod[c.PodUID].with(details)
		p.crashes.byPod[c.PodUID] = pod
		if pod.exceedsLimit() {
			field, _ := configField(c.Name)
			return ComponentError{c.Name, crashLoopError(c.Name, field, pod.exits+pod.starts, details.LastLines(logLines))}
		}
	}
	return nil
}

// watches reports whether a container's failure counts: it is of one of bootlet's components, and was not created too early.
func (w crashHistory) watches(c cri.Container) bool {
	since := w.apiReadyAt
	if c.Name == "etcd" || c.Name == names.APIServer {
		since = w.since
	}
	_, known := configField(c.Name)
	ours := known && strings.HasPrefix(strings.TrimPrefix(c.PodName, names.TemporaryPrefix), c.Name+"-")
	return ours && !since.IsZero() && !c.Created.Before(since)
}

// configField returns the field of the Cluster file, if any, that configures a container. known is false unless it is one of bootlet's.
func configField(container string) (field string, known bool) {
	field, known = map[string]string{
		"etcd": "etcd", names.APIServer: "apiServer", names.ControllerManager: "controllerManager", names.Scheduler: "scheduler",
		names.Kubelet: "kubelet", names.Controller: "", "kube-proxy": "kubeProxy", "coredns": "",
	}[container]
	return field, known
}

// crashLoopError builds the error for a component that keeps crashing. field is its part of the Cluster file, if it has one.
func crashLoopError(component, field string, times int, logTail []string) error {
	lines := slices.Insert(logTail, 0, fmt.Sprintf("it failed %d times; last lines:", times))
	problem := hint.Errorf("%s cannot start\n%s", component, strings.Join(lines, "\n  "))
	if field == "" {
		return problem.Fix("fix the cause, then run the same command again")
	}
	return problem.Fix("check %s in the Cluster file, then run the same command again", field)
}
