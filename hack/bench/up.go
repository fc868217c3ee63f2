package main

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/hack/lab"
	"github.com/bootlet/bootlet/hack/labapi"
)

const apiPollInterval = 100 * time.Millisecond

// up times the cluster's start.
func (c *cluster) up(ctx context.Context) error {
	ready, returned, err := c.startCluster(ctx)
	if err != nil {
		return err
	}
	c.record(firstPod, ready.Seconds())
	if c.tool == bootlet {
		c.record(upReturns, returned.Seconds())
	}
	return c.exposeFirstPod(ctx)
}

// startCluster makes the cluster, while a user creates a pod as soon as the API lets them.
// It returns the times until that pod was Ready, and until the command returned.
func (c *cluster) startCluster(ctx context.Context) (ready, returned time.Duration, err error) {
	start := time.Now()
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() error {
		script := "bootlet up 2>&1"
		if c.tool == kubeadm {
			script = lab.KubeadmInstall + "\nkubeadm init --config kubeadm.yaml"
		}
		out, err := shell(groupCtx, c.node, script)
		returned = time.Since(start)
		printSteps(out)
		return err
	})
	group.Go(func() error {
		err := c.runPod(groupCtx, webPod(firstService, nil))
		ready = time.Since(start)
		return err
	})
	err = group.Wait()
	return ready, returned, err
}

// runPod creates a pod, on a cluster that may not exist yet, and waits until it is Ready.
func (c *cluster) runPod(ctx context.Context, pod *corev1.Pod) error {
	err := lab.PollEvery(ctx, "the API to accept a pod", waitTimeout, apiPollInterval, func(ctx context.Context) error {
		if c.client == nil {
			client, err := labapi.Client(c.lab, c.node)
			if err != nil {
				return err
			}
			c.client = client
		}
		_, err := c.client.CoreV1().Pods(pod.Namespace).Create(ctx, pod, metav1.CreateOptions{})
		if apierrors.IsAlreadyExists(err) {
			return nil
		}
		return err
	})
	if err != nil {
		return err
	}
	return lab.PollEvery(ctx, "pod "+pod.Name, waitTimeout, apiPollInterval, func(ctx context.Context) error {
		live, err := c.client.CoreV1().Pods(pod.Namespace).Get(ctx, pod.Name, metav1.GetOptions{})
		if err == nil && !isReady(live) {
			return fmt.Errorf("it is %s: %v", live.Status.Phase, live.Status.Conditions)
		}
		return err
	})
}

const webPort = 8080

// webPod is an ordinary workload: scheduled, on the pod network, with no tolerations. It serves its name at /hostname.
func webPod(name string, readiness *corev1.Probe) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: metav1.NamespaceDefault, Labels: map[string]string{"app": name}},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Name:           "web",
			Image:          lab.BusyboxImage,
			Command:        []string{"httpd", "-f", "-p", fmt.Sprint(webPort), "-h", "/etc"},
			ReadinessProbe: readiness,
		}}},
	}
}

func isReady(pod *corev1.Pod) bool {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady {
			return condition.Status == corev1.ConditionTrue
		}
	}
	return false
}
