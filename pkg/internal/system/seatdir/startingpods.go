package seatdir

import (
	"context"
	"errors"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/core/seat"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	// quietPeriod is how long the runtime must have started nothing.
	quietPeriod = time.Second
	// startingPodsTimeout keeps a busy node's rollout moving.
	startingPodsTimeout = 15 * time.Second
	startingPodsPoll    = 100 * time.Millisecond
)

// WaitForNoStartingPods waits, for at most 15 s, until a serving kubelet has finished the pods that it is starting. A kubelet that is
// stopped halfway leaves containers that count as restarted, and that delay the next kubelet by seconds.
func (d *Dir) WaitForNoStartingPods(ctx context.Context) {
	retry := wait.Options{Interval: startingPodsPoll, Timeout: startingPodsTimeout}
	// After the timeout the caller continues all the same.
	_ = retry.Until(ctx, "pods to finish starting", func(ctx context.Context) error {
		if holder := d.Read().Holder; holder == nil || holder.Phase != seat.Serving {
			return nil
		}
		if busy, err := d.runtime.HasStartingPods(ctx, time.Now().Add(-quietPeriod)); err != nil || !busy {
			return nil
		}
		return errors.New("a pod is starting")
	})
}
