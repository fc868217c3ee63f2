package main

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/bootlet/bootlet/hack/lab"
	"github.com/bootlet/bootlet/hack/labapi"
)

// kill times bootlet's answer to kill -9. kubeadm's node gives the floor for it.
func (c *cluster) kill(ctx context.Context) error {
	if c.tool == kubeadm {
		return c.timeInside(ctx, bareStart, taskBareStart)
	}
	return c.timeInside(ctx, killed, taskKill)
}

func (c *cluster) hang(ctx context.Context) error { return c.timeInside(ctx, hung, taskHang) }

func (c *cluster) timeInside(ctx context.Context, name figure, task string) error {
	took, err := askInside[time.Duration](ctx, c.node, task)
	if err == nil {
		c.record(name, took.Seconds())
	}
	return err
}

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
	err = lab.PollEvery(ctx, "/readyz", waitTimeout, apiPollInterval/2, func(ctx context.Context) error {
		// Retry-After would make the client sleep through the moment of readiness.
		return client.RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Timeout(time.Second).Do(ctx).Error()
	})
	if err == nil {
		c.record(powerCut, time.Since(start).Seconds())
	}
	return err
}

// probeGap restarts the kubelet, and adds up how long the API shows a pod with a
// default readiness probe as not Ready.
func (c *cluster) probeGap(ctx context.Context) error {
	// The new kubelet has reported on the pod well within this.
	const observation = 25 * time.Second
	pod := webPod("probed", defaultProbe())
	if err := c.runPod(ctx, pod); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, waitTimeout)
	defer cancel()
	watch, err := c.client.CoreV1().Pods(pod.Namespace).Watch(ctx, metav1.SingleObject(pod.ObjectMeta))
	if err != nil {
		return err
	}
	defer watch.Stop()
	if err := c.sh(ctx, "systemctl restart --no-block kubelet"); err != nil {
		return err
	}
	var gap time.Duration
	ready, since, over := true, time.Now(), time.After(observation)
	for over != nil || !ready {
		select {
		case <-over:
			over = nil
		case event := <-watch.ResultChan():
			live, ok := event.Object.(*corev1.Pod)
			if !ok {
				return errors.New("the watch of the probed pod ended early")
			}
			if !ready {
				gap += time.Since(since)
			}
			ready, since = isReady(live), time.Now()
		}
	}
	c.record(notReady, gap.Seconds())
	return nil
}

func defaultProbe() *corev1.Probe {
	return &corev1.Probe{ProbeHandler: corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt(webPort)}}}
}
