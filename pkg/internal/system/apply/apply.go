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
	// stallTimeout is how long a stage may make no progress before the next stage starts in parallel.
	stallTimeout = 2 * time.Second
	// attemptTimeout outlasts the slowest webhook that Kubernetes allows.
	attemptTimeout = 35 * time.Second
	firstRetry     = 50 * time.Millisecond
	longestRetry   = time.Second
)

// objectTask is the progress of applying one object.
type objectTask struct {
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

// Apply sends objects by server-side apply, in stages, so that an object's dependencies come first. It retries until ctx ends,
// unless the server permanently refuses an object. note, if not nil, receives each new reason for a retry, one call at a time.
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

	tasks := make([]objectTask, len(objects))
	var stages [stageCount][]*objectTask
	for i, object := range objects {
		tasks[i].object = object
		stage := stageOf(object)
		stages[stage] = append(stages[stage], &tasks[i])
	}
	for _, stage := range stages {
		a.startStage(work, stage)
	}
	a.running.Wait()
	return summarize(ctx, tasks)
}

// startStage applies a stage's objects concurrently. It returns when they are done, or when they stall and continue in the background.
func (a *applier) startStage(ctx context.Context, stage []*objectTask) {
	slots := make(chan struct{}, concurrency)
	finished := make(chan struct{}, len(stage))
	for _, t := range stage {
		a.running.Go(func() {
			a.applyWithRetries(ctx, t, slots)
			finished <- struct{}{}
		})
	}
	for range stage {
		select {
		case <-finished:
		case <-time.After(stallTimeout):
			return
		}
	}
}

// applyWithRetries retries one object until it is applied or ctx ends. If the server refuses it permanently, it aborts all tasks.
func (a *applier) applyWithRetries(ctx context.Context, t *objectTask, slots chan struct{}) {
	var failingSince time.Time
	err := wait.Options{Interval: firstRetry, MaxInterval: longestRetry}.Until(ctx, t.object.String(), func(ctx context.Context) error {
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

// attempt sends the object once, as soon as one of the stage's slots is free.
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

// summarize returns an error that lists the refused objects or, if there are none, those that were not applied.
func summarize(ctx context.Context, tasks []objectTask) error {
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
