package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	// concurrency is how many requests of one stage run at once.
	concurrency = 16
	// patience is how long a stage may finish nothing before the next starts beside it.
	patience = 2 * time.Second
	// attemptTimeout outlasts the slowest webhook that Kubernetes allows.
	attemptTimeout = 35 * time.Second
	firstWait      = 50 * time.Millisecond
	longestWait    = time.Second
)

// task is one object on its way to the cluster.
type task struct {
	object           Object
	applied, refused bool
	lastErr          error
}

type applier struct {
	client *client
	note   func(string)
	// abort ends every task.
	abort   context.CancelFunc
	running sync.WaitGroup
}

// Apply sends objects by server-side apply, those that others need first. It
// retries until ctx ends, unless the server refuses an object for good. note,
// if not nil, hears what is being waited for, one call at a time.
func Apply(ctx context.Context, config *rest.Config, objects []Object, note func(string)) error {
	client, err := newClient(config)
	if err != nil {
		return err
	}
	work, abort := context.WithCancel(ctx)
	defer abort()
	var noting sync.Mutex
	a := applier{client: client, abort: abort, note: func(text string) {
		noting.Lock()
		defer noting.Unlock()
		if note != nil {
			note(text)
		}
	}}

	tasks := make([]task, len(objects))
	var stages [stageCount][]*task
	for i, object := range objects {
		tasks[i].object = object
		stage := stageOf(object)
		stages[stage] = append(stages[stage], &tasks[i])
	}
	for _, stage := range stages {
		a.start(work, stage)
	}
	a.running.Wait()
	return outcome(ctx, tasks)
}

// start returns when the stage is done, or is stuck and left to go on by itself.
func (a *applier) start(ctx context.Context, stage []*task) {
	slots, finished := make(chan struct{}, concurrency), make(chan struct{}, len(stage))
	for _, t := range stage {
		a.running.Go(func() {
			a.persist(ctx, t, slots)
			finished <- struct{}{}
		})
	}
	for range stage {
		select {
		case <-finished:
		case <-time.After(patience):
			return
		}
	}
}

func (a *applier) persist(ctx context.Context, t *task, slots chan struct{}) {
	var failingSince time.Time
	err := wait.Options{Interval: firstWait, MaxInterval: longestWait}.Until(ctx, t.object.String(), func(ctx context.Context) error {
		err := a.attempt(ctx, t.object, slots)
		// Once ctx has ended, the previous error says more than this one.
		if err == nil || ctx.Err() != nil && !isPermanent(err, 0) {
			return err
		}
		isNew := t.lastErr == nil || t.lastErr.Error() != err.Error()
		if isNew {
			failingSince = time.Now()
		}
		t.lastErr = err
		if isPermanent(err, time.Since(failingSince)) {
			t.refused = true
			a.abort()
		} else if isNew {
			a.note(fmt.Sprintf("waiting to apply %s %s: %v", t.object.GetKind(), t.object.GetName(), err))
		}
		return err
	})
	t.applied = err == nil
}

func (a *applier) attempt(ctx context.Context, object Object, slots chan struct{}) error {
	slots <- struct{}{}
	defer func() { <-slots }()
	if err := ctx.Err(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	return a.client.apply(ctx, object)
}

func outcome(ctx context.Context, tasks []task) error {
	var refused, unfinished []error
	for _, t := range tasks {
		if t.refused {
			refused = append(refused, fmt.Errorf("%s: %w", t.object, t.lastErr))
		} else if !t.applied {
			unfinished = append(unfinished, fmt.Errorf("%s: %w", t.object, cmp.Or(t.lastErr, errors.New("no answer yet"))))
		}
	}
	switch {
	case len(refused) > 0:
		return hint.Errorf("the API server refused a manifest\n%w", errors.Join(refused...)).Fix("fix it, then run the same command again")
	case len(unfinished) > 0:
		return fmt.Errorf("%d of %d objects were not applied: %w\n%w",
			len(unfinished), len(tasks), context.Cause(ctx), errors.Join(unfinished...))
	default:
		return nil
	}
}
