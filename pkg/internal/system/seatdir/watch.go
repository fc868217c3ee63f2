package seatdir

import (
	"context"
	"os"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/util/linux"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	// The kernel reports a dead runner's file closed just before it drops the lock.
	afterEvent = 10 * time.Millisecond
	unsettled  = 250 * time.Millisecond
	idle       = 5 * time.Second
)

// Watcher tells a participant when to take its next Step.
type Watcher struct {
	dir     string
	fd      int
	changed wait.Trigger
	timer   *time.Timer
}

// Watch follows the table until ctx ends. Without inotify it falls back on polling.
func (t *Table) Watch(ctx context.Context) *Watcher {
	w := &Watcher{dir: t.dir, fd: -1, changed: wait.NewTrigger()}
	w.timer = time.AfterFunc(0, w.changed.Raise)
	fd, err := linux.NewInotify()
	if err != nil {
		return w
	}
	w.fd = fd
	events := os.NewFile(uintptr(fd), "inotify")
	context.AfterFunc(ctx, func() { _ = events.Close() })
	go func() {
		buffer := make([]byte, 4096)
		for {
			if _, err := events.Read(buffer); err != nil {
				return
			}
			w.changed.Raise()
			time.AfterFunc(afterEvent, w.changed.Raise)
		}
	}()
	return w
}

// Next delivers when the table has changed, or when time alone may change the decision.
func (w *Watcher) Next(last View) <-chan struct{} {
	// Adding the watch again is free, and follows a directory that was made anew.
	err := linux.WatchDir(w.fd, w.dir)
	if last.Recheck || err != nil {
		w.timer.Reset(unsettled)
	} else {
		w.timer.Reset(idle)
	}
	return w.changed
}
