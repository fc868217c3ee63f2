package seatdir

import (
	"context"
	"os"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/util/linux"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	// rewakeDelay is the delay of a second wake-up: the kernel reports a dead runner's file closed just before it drops the lock.
	rewakeDelay = 10 * time.Millisecond
	// fastPoll is the polling interval while a decision is pending, or without inotify.
	fastPoll = 250 * time.Millisecond
	idlePoll = 5 * time.Second
)

// Watcher tells a runner or the agent when to call Step again.
type Watcher struct {
	dir     string
	fd      int
	poll    time.Duration
	changed wait.Trigger
	timer   *time.Timer
}

// Watch returns a Watcher of the seat's directory, which works until ctx ends. Without inotify it polls.
func (d *Dir) Watch(ctx context.Context) *Watcher {
	w := &Watcher{dir: d.dir, fd: -1, poll: d.poll, changed: wait.NewTrigger()}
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
			time.AfterFunc(rewakeDelay, w.changed.Raise)
		}
	}()
	return w
}

// Next returns a channel that receives when the directory has changed, or when enough time has passed to change the decision.
func (w *Watcher) Next(last View) <-chan struct{} {
	// Adding the watch again is free, and covers a directory that was removed and created again.
	err := linux.WatchDir(w.fd, w.dir)
	if last.Recheck || err != nil {
		w.timer.Reset(w.poll)
	} else {
		w.timer.Reset(idlePoll)
	}
	return w.changed
}
