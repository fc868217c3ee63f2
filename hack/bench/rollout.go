package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/bootlet/bootlet/hack/lab"
)

const (
	defaultTrialPeriod = 15 * time.Second
	otherPatch         = "1.34.0"
	kubeletPods        = "k8s-app=kubelet"
)

// upgrade rolls another patch release over both nodes, while a Service on them takes requests.
func (c *cluster) upgrade(ctx context.Context) error {
	nodes := []*lab.Node{c.node, c.worker}
	url, err := c.serve(ctx, nodes)
	if err != nil {
		return err
	}
	before := make([]nodeState, len(nodes))
	for i, n := range nodes {
		if before[i], err = readNodeState(ctx, n); err != nil {
			return err
		}
	}
	client, err := observe[requestCount](ctx, c.worker, taskRequests, url)
	if err != nil {
		return err
	}
	err = c.timeUpgrade(ctx, len(nodes))
	requests, requestsErr := client.stop()
	if err := errors.Join(err, requestsErr); err != nil {
		return err
	}
	c.record(requestsSent, float64(requests.Sent))
	c.record(requestsFailed, float64(len(requests.Failures)))
	requests.printFirstFailures()
	for i, n := range nodes {
		after, err := readNodeState(ctx, n)
		if err != nil {
			return err
		}
		if after.kubeletsStarted <= before[i].kubeletsStarted {
			return fmt.Errorf("the journal of %s shows no new kubelet", n.Name)
		}
		lost := missingFrom(after.containers, before[i].containers)
		c.record(handovers, float64(after.kubeletsStarted-before[i].kubeletsStarted))
		c.record(restarted, float64(len(lost)))
		for _, container := range lost {
			fmt.Fprintf(os.Stderr, "    %s on %s\n", container, n.Name)
		}
	}
	return nil
}

// timeUpgrade reads the clock as each pod's events arrive: the API's own times are whole seconds.
func (c *cluster) timeUpgrade(ctx context.Context, nodes int) error {
	pods := c.client.CoreV1().Pods(metav1.NamespaceSystem)
	old, err := pods.List(ctx, metav1.ListOptions{LabelSelector: kubeletPods})
	if err != nil {
		return err
	}
	group, groupCtx := errgroup.WithContext(ctx)
	watchCtx, cancel := context.WithTimeout(groupCtx, waitTimeout)
	defer cancel()
	events, err := pods.Watch(watchCtx, metav1.ListOptions{LabelSelector: kubeletPods, ResourceVersion: old.ResourceVersion})
	if err != nil {
		return err
	}
	defer events.Stop()
	group.Go(func() error { return c.sh(groupCtx, followKubelet("upgrade "+otherPatch)) })
	group.Go(func() error {
		created := map[string]time.Time{}
		for ready := 0; ready < nodes; {
			event := <-events.ResultChan()
			pod, ok := event.Object.(*corev1.Pod)
			if !ok {
				return fmt.Errorf("the watch of the kubelet pods ended with %d of %d Ready: see `bootlet kubelet status`", ready, nodes)
			}
			if event.Type == watch.Added {
				created[pod.Name] = time.Now()
			}
			if since, awaited := created[pod.Name]; awaited && isReady(pod) {
				c.record(nodeCost, time.Since(since).Seconds())
				delete(created, pod.Name)
				ready++
			}
		}
		return nil
	})
	if err := group.Wait(); err != nil {
		return err
	}
	return await(ctx, c.node, "the old kubelet pods to go",
		fmt.Sprintf("[ $(kubectl -n kube-system get pods -l %s -o name | wc -l) = %d ]", kubeletPods, nodes))
}

// followKubelet is a `bootlet kubelet` command that follows a rollout.
func followKubelet(command string) string {
	return "bootlet kubelet " + command + " --timeout " + waitTimeout.String()
}

type nodeState struct {
	kubeletsStarted int
	containers      []string
}

// missingFrom lists the earlier containers that no longer run.
func missingFrom(now, earlier []string) []string {
	return slices.DeleteFunc(slices.Clone(earlier), func(c string) bool { return slices.Contains(now, c) })
}

func readNodeState(ctx context.Context, n *lab.Node) (s nodeState, err error) {
	count, err := shell(ctx, n, `journalctl -q -u kubelet | grep -c 'msg="started the kubelet"'`)
	if err != nil {
		return s, err
	}
	if s.kubeletsStarted, err = strconv.Atoi(count); err != nil {
		return s, err
	}
	s.containers, err = runningContainers(ctx, n)
	return s, err
}

// runningContainers leaves out a kubelet pod's container, and a trial's canary and probe pod.
func runningContainers(ctx context.Context, n *lab.Node) ([]string, error) {
	list, err := shell(ctx, n, "crictl ps -o json")
	if err != nil {
		return nil, err
	}
	return lastingContainers(list)
}

func lastingContainers(crictlJSON string) (containers []string, err error) {
	var list struct {
		Containers []struct {
			ID       string
			Metadata struct{ Name string }
		}
	}
	if err := json.Unmarshal([]byte(crictlJSON), &list); err != nil {
		return nil, fmt.Errorf("crictl's list of containers: %w", err)
	}
	for _, c := range list.Containers {
		if name := c.Metadata.Name; name != "kubelet" && name != "canary" && name != "probe" {
			containers = append(containers, fmt.Sprintf("%s/%.12s", name, c.ID))
		}
	}
	return containers, nil
}
