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

// join times a blank host until a pod that waits for it has reached a Service by its name. The token is made off the clock.
func (c *cluster) join(ctx context.Context) error {
	script, err := c.joinCommand(ctx)
	if err != nil {
		return err
	}
	if c.tool == kubeadm {
		script = c.kubeadmWorkerScript() + script
	}
	if c.worker, err = c.create(ctx, workerName); err != nil {
		return err
	}
	pods := c.client.CoreV1().Pods(metav1.NamespaceDefault)
	client, err := pods.Create(ctx, clientPod(workerName), metav1.CreateOptions{})
	if err != nil {
		return err
	}
	start := time.Now()
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() error { return runJoin(groupCtx, c.worker, script) })
	group.Go(func() error {
		err := lab.PollEvery(groupCtx, "the worker's pod to reach a Service", waitTimeout, apiPollInterval/2, func(context.Context) error {
			_, err := c.worker.ReadFile(reachedFile)
			return err
		})
		if err == nil {
			c.record(joinToService, time.Since(start).Seconds())
		}
		return err
	})
	if err := group.Wait(); err != nil {
		return err
	}
	return pods.Delete(ctx, client.Name, *metav1.NewDeleteOptions(0))
}

// kubeadmWorkerScript readies a host for `kubeadm join`. It sets the pod network up itself, so no add-on has to start for that.
func (c *cluster) kubeadmWorkerScript() string {
	const firstRange, secondRange = "10.244.0.0/24", "10.244.1.0/24"
	return strings.Replace(lab.KubeadmInstall, firstRange, secondRange, 1) + fmt.Sprintf("ip route add %s via %s\n", firstRange, c.node.IP())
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

func checkReady(node *corev1.Node) error {
	if !slices.ContainsFunc(node.Status.Conditions, func(condition corev1.NodeCondition) bool {
		return condition.Type == corev1.NodeReady && condition.Status == corev1.ConditionTrue
	}) {
		return fmt.Errorf("it is not Ready: %v", node.Status.Conditions)
	}
	return nil
}
