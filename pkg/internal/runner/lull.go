package runner

import (
	"context"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/seat"
)

const (
	// lull is how long the runtime must have started nothing; maxLullWait keeps a busy node's rollout moving.
	lull        = time.Second
	maxLullWait = 15 * time.Second
	lullPoll    = 100 * time.Millisecond
)

// awaitLull lets a working kubelet finish the pods that it is starting. One that is ended halfway
// leaves containers that count as restarted, and that hold its successor up for seconds.
func (r *runner) awaitLull(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, maxLullWait)
	defer cancel()
	for ; ctx.Err() == nil; time.Sleep(lullPoll) {
		if holder := r.table.Look().Holder; holder == nil || holder.Phase != seat.Serving {
			return
		}
		if busy, err := r.runtime.Starting(ctx, time.Now().Add(-lull)); err != nil || !busy {
			return
		}
	}
}
