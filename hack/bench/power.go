package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bootlet/bootlet/hack/lab"
	"github.com/bootlet/bootlet/hack/labapi"
)

// powerCut times from power on, so the node's boot is included.
func (c *cluster) powerCut(ctx context.Context) error {
	client, err := labapi.Client(c.lab, c.node)
	if err != nil {
		return err
	}
	// kubeadm does not sync what it writes.
	if err := c.sh(ctx, "sync -f /"); err != nil {
		return err
	}
	if err := c.node.Cut(ctx); err != nil {
		return err
	}
	start := time.Now()
	if err := c.node.PowerOn(ctx); err != nil {
		return err
	}
	var ready, served, settled time.Duration
	group, groupCtx := errgroup.WithContext(ctx)
	timeUntil := func(took *time.Duration, what string, check func(context.Context) error) {
		group.Go(func() error {
			err := lab.PollEvery(groupCtx, what, waitTimeout, apiPollInterval/2, check)
			*took = time.Since(start)
			return err
		})
	}
	timeUntil(&ready, "/readyz", func(ctx context.Context) error {
		// Retry-After would make the client sleep through the moment of readiness.
		return client.RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Timeout(time.Second).Do(ctx).Error()
	})
	timeUntil(&served, "the Service", func(ctx context.Context) error {
		_, err := askInside[string](ctx, c.node, taskReach)
		return err
	})
	if c.tool == bootlet {
		timeUntil(&settled, "the end of every fallback", func(context.Context) error { return checkNoFallback(c.node) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	c.record(powerToReady, ready.Seconds())
	c.record(powerToService, served.Seconds())
	if c.tool == bootlet {
		c.record(readyToNoFallback, (settled - ready).Seconds())
	}
	return nil
}

// checkNoFallback returns nil if a proven pod has the seat, and each control-plane component runs in its pod alone.
// It reads the agent's report, since polling `bootlet status` would take CPU from the node that is being timed.
func checkNoFallback(n *lab.Node) error {
	text, err := n.ReadFile("/run/bootlet/report.json")
	if err != nil {
		return err
	}
	var report struct {
		Data struct {
			Kubelet struct {
				Seat   string
				Proven bool
			}
			Checkpoints []struct {
				Name    string
				Settled bool
			}
		}
	}
	if err := json.Unmarshal(text, &report); err != nil {
		return err
	}
	const components = 3
	if kubelet := report.Data.Kubelet; kubelet.Seat != "pod" || !kubelet.Proven || len(report.Data.Checkpoints) < components {
		return fmt.Errorf("the report is %+v", report.Data)
	}
	for _, checkpoint := range report.Data.Checkpoints {
		if !checkpoint.Settled {
			return errors.New(checkpoint.Name + " does not run in its pod alone")
		}
	}
	return nil
}
