package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/hack/lab"
)

const workerName = "bench-worker"

// join times a blank host until its Node is Ready. The token is made off the clock.
func (c *cluster) join(ctx context.Context) error {
	command, err := c.joinCommand(ctx)
	if err != nil {
		return err
	}
	if c.worker, err = c.create(ctx, workerName); err != nil {
		return err
	}
	start := time.Now()
	var installed, returned, ready time.Duration
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() error {
		if c.tool == kubeadm {
			if _, err := shell(groupCtx, c.worker, lab.KubeadmInstall); err != nil {
				return err
			}
			installed = time.Since(start)
		}
		err := runJoin(groupCtx, c.worker, command)
		returned = time.Since(start)
		return err
	})
	group.Go(func() error {
		err := lab.PollEvery(groupCtx, "the worker's Node", waitTimeout, apiPollInterval, c.workerIsReady)
		ready = time.Since(start)
		return err
	})
	if err := group.Wait(); err != nil {
		return err
	}
	if c.tool == kubeadm {
		c.record(joinInstall, installed.Seconds())
	}
	c.record(joinReady, ready.Seconds())
	c.record(joinReturns, returned.Seconds())
	return nil
}

func (c *cluster) joinCommand(ctx context.Context) (string, error) {
	if c.tool == bootlet {
		return shell(ctx, c.node, "bootlet token create")
	}
	command, err := shell(ctx, c.node, "kubeadm token create --print-join-command")
	if err != nil {
		return "", err
	}
	// A join that comes before the controller manager's signature sleeps for seconds.
	_, token, _ := strings.Cut(command, "--token ")
	id, _, _ := strings.Cut(token, ".")
	err = await(ctx, c.node, "the token's signature", "kubectl -n kube-public get configmap cluster-info -o yaml | grep -o jws-kubeconfig-"+id)
	return command + " --ignore-preflight-errors SystemVerification,Swap", err
}

// runJoin passes the command as input, which keeps its token out of an error.
func runJoin(ctx context.Context, n *lab.Node, command string) error {
	_, err := n.Output(ctx, strings.NewReader(command+"\n"), "bash")
	return err
}

func (c *cluster) workerIsReady(ctx context.Context) error {
	node, err := c.client.CoreV1().Nodes().Get(ctx, workerName, metav1.GetOptions{})
	if err != nil {
		return err
	}
	return checkReady(node)
}

func checkReady(node *corev1.Node) error {
	if !slices.ContainsFunc(node.Status.Conditions, func(condition corev1.NodeCondition) bool {
		return condition.Type == corev1.NodeReady && condition.Status == corev1.ConditionTrue
	}) {
		return fmt.Errorf("it is not Ready: %v", node.Status.Conditions)
	}
	return nil
}
