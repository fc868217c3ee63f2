package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/procfs"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bootlet/bootlet/hack/lab"
)

const (
	// badFlag parses, so that only the kubelet's start shows it to be wrong.
	badFlag       = "--image-gc-high-threshold=200"
	badFlagReason = "imageGCHighThresholdPercent"
	processPoll   = 5 * time.Millisecond
)

// badRevision rolls out a kubelet that exits at its start. Either node may be the one that it reaches.
func (c *cluster) badRevision(ctx context.Context) error {
	first, err := observe[time.Duration](ctx, c.node, taskFallback)
	if err != nil {
		return err
	}
	defer func() { _, _ = first.stop() }()
	second, err := observe[time.Duration](ctx, c.worker, taskFallback)
	if err != nil {
		return err
	}
	defer func() { _, _ = second.stop() }()

	patch := fmt.Appendf(nil, `[{"op":"add","path":"/spec/template/spec/containers/0/args","value":[%q]}]`, badFlag)
	daemonSets := c.client.AppsV1().DaemonSets(metav1.NamespaceSystem)
	if _, err := daemonSets.Patch(ctx, "kubelet", types.JSONPatchType, patch, metav1.PatchOptions{}); err != nil {
		return err
	}
	var reached *observer[time.Duration]
	select {
	case <-first.ended:
		reached = first
	case <-second.ended:
		reached = second
	case <-time.After(time.Minute):
		status, _ := shell(ctx, c.node, "bootlet kubelet status 2>&1") // it fails along with a rollout
		return fmt.Errorf("no node tried it and fell back within a minute:\n%s", status)
	}
	took, err := reached.stop()
	if err != nil {
		return err
	}
	c.record(fellBack, took.Seconds())

	if err := await(ctx, c.node, "the rollout to fail", "{ bootlet kubelet status 2>&1 || true; } | grep "+badFlagReason); err != nil {
		return err
	}
	return c.sh(ctx, followKubelet("rollback"))
}

// timeFallback follows three kubelets: the one that runs now, the bad one, and the one that comes back.
// It returns the time from the bad one's exit, which is zero on a node whose kubelet stayed.
func timeFallback(ctx context.Context, begin beginner) (time.Duration, error) {
	good, err := findKubelet()
	if err != nil {
		return 0, err
	}
	for stopped := begin(nil); lives(good); {
		if err := sleep(ctx, processPoll); err != nil || stopped() {
			return 0, err
		}
	}
	var bad procfs.Proc
	err = lab.PollEvery(ctx, "a kubelet with "+badFlag, 20*time.Second, processPoll, func(context.Context) (err error) {
		if bad, err = findKubelet(); err != nil {
			return err
		}
		if args, _ := bad.CmdLine(); !slices.Contains(args, badFlag) {
			return fmt.Errorf("it was missed or never ran: the kubelet is %q", args)
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	// An exit that is seen late would flatter the figure, so the last sight of the process counts.
	badExit := time.Now()
	err = lab.PollEvery(ctx, "the bad kubelet to exit", 20*time.Second, processPoll/2, func(context.Context) error {
		now := time.Now()
		if lives(bad) {
			badExit = now
			return errors.New("it still runs")
		}
		return nil
	})
	if err == nil {
		err = awaitHealthy(ctx)
	}
	return time.Since(badExit), err
}

func lives(p procfs.Proc) bool {
	stat, err := p.Stat()
	return err == nil && stat.State != "Z" && stat.State != "X"
}
