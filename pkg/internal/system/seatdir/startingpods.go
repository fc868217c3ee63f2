package seatdir

import (
	"context"
	"errors"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/core/seat"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	// lull is how long the runtime must have started nothing; maxLullWait keeps a busy node's rollout moving.
	lull        = time.Second
	maxLullWait = 15 * time.Second
	lullPoll    = 100 * time.Millisecond
)

// AwaitLull lets a working kubelet finish the pods that it is starting. One that is ended halfway
// leaves containers that count as restarted, and that hold its successor up for seconds.
func (t *Table) AwaitLull(ctx context.Context) {
	retry := wait.Options{Interval: lullPoll, Timeout: maxLullWait}
	// After the timeout the caller continues all the same.
	_ = retry.Until(ctx, "pods to finish starting", func(ctx context.Context) error {
		if holder := t.Look().Holder; holder == nil || holder.Phase != seat.Serving {
			return nil
		}
		if busy, err := t.runtime.Starting(ctx, time.Now().Add(-lull)); err != nil || !busy {
			return nil
		}
		return errors.New("a pod is starting")
	})
}
