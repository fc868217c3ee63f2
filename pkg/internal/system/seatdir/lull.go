package seatdir

import (
	"context"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/core/seat"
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
	ctx, cancel := context.WithTimeout(ctx, maxLullWait)
	defer cancel()
	for ; ctx.Err() == nil; time.Sleep(lullPoll) {
		if holder := t.Look().Holder; holder == nil || holder.Phase != seat.Serving {
			return
		}
		if busy, err := t.runtime.Starting(ctx, time.Now().Add(-lull)); err != nil || !busy {
			return
		}
	}
}
