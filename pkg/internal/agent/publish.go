package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/names"
	"github.com/bootlet/bootlet/pkg/internal/report"
	"github.com/bootlet/bootlet/pkg/internal/seattable"
)

// complete reports whether both the seat and the checkpoints have been looked at since the agent started.
func complete(state report.Node) bool { return state.Kubelet.Seat != "" && state.Checkpoints != nil }

func (a *agent) writeReport(context.Context) error {
	return report.File().Write(report.Local{Node: a.report(), Agent: seattable.FindProcess(os.Getpid())})
}

// updateNode puts the report and the SelfHostedKubelet condition on the Node, where they differ.
func (a *agent) updateNode(ctx context.Context) error {
	state := a.report()
	own, known := a.api.node()
	if !known || !complete(state) {
		return nil
	}
	annotation, err := json.Marshal(state)
	if err != nil {
		return err
	}
	status := corev1.ConditionFalse
	if state.Kubelet.Seat == report.ByPod {
		status = corev1.ConditionTrue
	}
	reason, message := cmp.Or(state.Kubelet.Reason, "NoKubelet"), state.Kubelet.Message
	condition := applycorev1.NodeCondition().WithType(names.SelfHostedKubeletCondition).
		WithStatus(status).WithReason(reason).WithMessage(message).WithLastHeartbeatTime(metav1.Now())

	var old corev1.NodeCondition
	if i := slices.IndexFunc(own.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == *condition.Type }); i >= 0 {
		old = own.Status.Conditions[i]
	}
	if old.Status != status {
		condition.WithLastTransitionTime(metav1.Now())
	} else if old.Reason == reason && old.Message == message && own.Annotations[names.StatusAnnotation] == string(annotation) {
		return nil
	}
	patch, err := json.Marshal(applycorev1.Node(own.Name).
		WithAnnotations(map[string]string{names.StatusAnnotation: string(annotation)}).
		WithStatus(applycorev1.NodeStatus().WithConditions(condition)))
	if err != nil {
		return err
	}
	client, err := a.api.client()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err = client.CoreV1().Nodes().PatchStatus(ctx, own.Name, patch)
	return err
}
