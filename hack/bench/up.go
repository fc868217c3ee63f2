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

// up makes the cluster, while a user creates a pod as soon as the API lets them.
func (c *cluster) up(ctx context.Context) error {
	start := time.Now()
	var installed, returned, ready time.Duration
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() error {
		command := "bootlet up"
		if c.tool == kubeadm {
			if err := c.sh(groupCtx, lab.KubeadmInstall); err != nil {
				return err
			}
			installed, command = time.Since(start), "kubeadm init --config kubeadm.yaml"
		}
		err := c.sh(groupCtx, command)
		returned = time.Since(start)
		return err
	})
	group.Go(func() error {
		err := c.runPod(groupCtx, webPod("first", nil))
		ready = time.Since(start)
		return err
	})
	if err := group.Wait(); err != nil {
		return err
	}
	if c.tool == kubeadm {
		c.record(install, installed.Seconds())
	}
	c.record(firstPod, ready.Seconds())
	c.record(commandReturns, returned.Seconds())
	return c.settle(ctx)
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

// webPod is an ordinary workload: scheduled, on the pod network, with no tolerations.
func webPod(name string, readiness *corev1.Probe) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: metav1.NamespaceDefault},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Name:           "web",
			Image:          lab.BusyboxImage,
			Command:        []string{"httpd", "-f", "-p", fmt.Sprint(webPort)},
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
