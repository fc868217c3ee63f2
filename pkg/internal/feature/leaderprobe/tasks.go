package leaderprobe

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bootlet/bootlet/pkg/internal/api/checks"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/feature/health"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	// taskTimeout is how long a leader that has begun to work gets for the tasks that its predecessor did. The garbage collector
	// is the slowest to start: it waits up to 30 s for an extension API that is down.
	taskTimeout = 40 * time.Second
	// newTaskTimeout is how long it gets for the other tasks.
	newTaskTimeout = 10 * time.Second
)

// task is one kind of work of a leader.
type task struct {
	name checks.Name
	// undone says what a leader that misses the task has not done.
	undone string
	create func(context.Context) (testObject, error)
}

// tasks returns the component's tasks.
func (p Prober) tasks(component string) []task {
	if component == names.Scheduler {
		return []task{{checks.NodeSelectors, "it puts a pod on a node that the pod's selector rules out", p.watchCanaryPod}}
	}
	return []task{
		{checks.Deployments, "it does not act on a new Deployment", p.createDeployment},
		{checks.ReplicaSets, "it does not act on a new ReplicaSet", p.createReplicaSet},
		{checks.StatefulSets, "it does not act on a new StatefulSet", p.createStatefulSet},
		{checks.Jobs, "it does not act on a new Job", p.createJob},
		{checks.EndpointSlices, "it makes no EndpointSlice for a new Service", p.createService},
		{checks.Garbage, "it does not delete an object whose owner is gone", p.createOrphan},
		{checks.Certificates, "it signs no kubelet certificate that is valid for an hour", p.requestCertificate},
	}
}

// runTasks gives the leader each of its tasks, and returns the result that follows from those and from the last one.
// A task whose object the API refuses is Unknown.
func (p Prober) runTasks(ctx context.Context, component, holder string, last report.LeaderResult) (report.LeaderResult, error) {
	expected, err := kube.WithRequestTimeout(ctx, func(ctx context.Context) ([]checks.Name, error) {
		return health.ExpectedFailures(ctx, p.Client, component, checks.OnLeader)
	})
	// `bootlet status` warns of an annotation with a mistake, which excuses nothing.
	if err != nil && !errors.Is(err, checks.ErrNoSuchCheck) {
		return last, err
	}
	tasks := p.tasks(component)
	results := make(checks.Results, len(tasks))
	running, tasksCtx := errgroup.WithContext(ctx)
	for i, t := range tasks {
		timeout := newTaskTimeout
		if slices.Contains(last.Passed, t.name) && !slices.Contains(expected, t.name) {
			timeout = taskTimeout
		}
		running.Go(func() (err error) {
			results[i], err = t.run(tasksCtx, timeout)
			return err
		})
	}
	if err := running.Wait(); err != nil {
		return last, err
	}
	// A task may have been missed while no one led. A leader that keeps ending misses the basic test object too.
	current, err := kube.WithRequestTimeout(ctx, func(ctx context.Context) (string, error) { return p.leaseHolder(ctx, component) })
	if err != nil || current != holder && len(results.With(checks.Failing)) > 0 {
		return last, cmp.Or(err, errors.New("the leader changed during its tasks"))
	}
	return last.WithTasks(holder, results, expected), nil
}

// run creates the task's object, and waits for the leader to process it. After an error of the API it has no result.
func (t task) run(ctx context.Context, timeout time.Duration) (checks.Result, error) {
	object, err := kube.WithRequestTimeout(ctx, t.create)
	if err != nil {
		return t.name.Result(checks.Unknown, "%v", err), nil
	}
	if object.remove != nil {
		defer object.remove(ctx)
	}
	for began := time.Now(); time.Since(began) < timeout; {
		if done, err := kube.WithRequestTimeout(ctx, object.processed); done || err != nil {
			return t.name.From(nil), err
		}
		if err := wait.Sleep(ctx, probePoll); err != nil {
			return checks.Result{}, err
		}
	}
	return t.name.Result(checks.Failing, "%s", t.undone), nil
}
