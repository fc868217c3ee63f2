package pivot

import (
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// WaitUntilProven waits until problems finds none in the report of this node's agent.
// It does not ask the API, which may show pods that run elsewhere or have ended.
func (p *Pivot) WaitUntilProven(ctx context.Context, step *ui.Step, problems func(report.Node) []string) error {
	err := p.waitFor(ctx, step, "the self-hosted pods to be proven and checkpointed", func(context.Context) error {
		node, err := ReadAgentReport(p.Node)
		if err != nil {
			return err
		}
		return JoinProblems(problems(node))
	})
	if err != nil && errors.Is(context.Cause(ctx), context.DeadlineExceeded) {
		return errors.Join(err, p.explainPendingPods(context.WithoutCancel(ctx)))
	}
	return err
}

// explainPendingPods returns an error that says why kube-system's pods have not started, which no log shows.
func (p *Pivot) explainPendingPods(ctx context.Context) error {
	pods, err := p.Client.CoreV1().Pods(names.Namespace).List(ctx, metav1.ListOptions{FieldSelector: "status.phase!=Running"})
	if err != nil {
		return err
	}
	var reasons []string
	for _, pod := range pods.Items {
		for _, condition := range pod.Status.Conditions {
			if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
				reasons = append(reasons, fmt.Sprintf("pod %s: %s", pod.Name, condition.Message))
			}
		}
		for _, container := range pod.Status.ContainerStatuses {
			if waiting := container.State.Waiting; waiting != nil {
				reasons = append(reasons, fmt.Sprintf("pod %s: %s %s", pod.Name, waiting.Reason, waiting.Message))
			}
		}
	}
	return JoinProblems(reasons)
}

// JoinProblems returns an error with one problem on each line, or nil if there is none.
func JoinProblems(problems []string) error {
	if len(problems) == 0 {
		return nil
	}
	return errors.New(strings.Join(problems, "\n"))
}

// ReadAgentReport returns what the node's agent last reported. It fails if that agent is not running.
func ReadAgentReport(node nodestate.Node) (report.Node, error) {
	local, err := report.File(node).Read()
	if err != nil || !local.Agent.Alive() {
		return report.Node{}, errors.New("the agent has not reported: see journalctl -u bootlet")
	}
	return local.Node, nil
}
