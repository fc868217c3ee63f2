package controller

import (
	"context"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// recheckPeriod mends changes to what the controller may not watch.
const recheckPeriod = 5 * time.Minute

func (c *controller) reconcile(ctx context.Context, what string, due wait.Trigger, job func(context.Context) error) {
	due.Reconcile(ctx, recheckPeriod, job, func(err error) { c.Log.Warn("could not "+what, "error", err) })
}
