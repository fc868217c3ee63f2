package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/kubeobject"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
	"github.com/bootlet/bootlet/pkg/internal/util/linux"
)

// isComplete reports whether the report covers both the seat and the checkpoints, which it does not just after the agent starts.
func isComplete(state report.Node) bool { return state.Kubelet.Seat != "" && state.Checkpoints != nil }

// writeReport writes the node's report to the file that local commands read.
func (a *agent) writeReport(context.Context) error {
	// The report changes as a node joins the control plane, and that node must soon be able to take the address.
	a.virtualIPDue.Raise()
	return report.File(a.node).Write(report.Local{Node: a.currentReport(), Agent: linux.FindProcess(os.Getpid())})
}

// setStepResult stores the result of the current NodeStep, and triggers its publication on the Node.
func (a *agent) setStepResult(answer v1alpha1.StepResult) {
	// The step may have changed the node's settings.
	a.reportHostSettings()
	a.virtualIPDue.Raise()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.stepResult = answer
	a.nodeUpdateDue.Raise()
}

// updateNode patches the Node's annotations and conditions where they differ from the agent's report and progress.
func (a *agent) updateNode(ctx context.Context) error {
	a.mu.Lock()
	state, progress, stepResult, policyLabel := a.state, a.progress, a.stepResult, a.policyLabel
	a.mu.Unlock()
	own, known := a.api.ownNode()
	if !known || !isComplete(state) {
		return nil
	}
	ready, _ := kubeobject.NodeReady(own)
	state.RuntimeDown = ready == corev1.ConditionFalse && a.runtime.Ping(ctx) != nil
	status, statusErr := json.Marshal(state)
	answer, answerErr := json.Marshal(progress)
	// An adopted node's config comes from the host, and this field of it may hold a credential.
	base, baseErr := jsonpatch.MergePatch(a.settings.KubeletConfig, []byte(`{"staticPodURLHeader":null}`))
	step, stepErr := json.Marshal(stepResult)
	if err := errors.Join(statusErr, answerErr, baseErr, stepErr); err != nil {
		return err
	}
	annotations := map[string]string{
		names.StatusAnnotation: string(status), names.RolloutAnnotation: string(answer), names.BaseConfigAnnotation: string(base),
	}
	if stepResult.ID != "" {
		annotations[names.StepAnnotation] = string(step)
	}
	maps.DeleteFunc(annotations, func(key, value string) bool { return own.Annotations[key] == value })
	conditions := conditionPatches(own, seatCondition(state.Kubelet), configCondition(progress))
	labels := map[string]string{}
	if own.Labels[names.NetworkPolicyLabel] != policyLabel && policyLabel != "" {
		labels[names.NetworkPolicyLabel] = policyLabel
	}
	if len(annotations)+len(conditions)+len(labels) == 0 {
		return nil
	}
	nodeStatus := applycorev1.NodeStatus().WithConditions(conditions...)
	patch, err := json.Marshal(applycorev1.Node(own.Name).WithAnnotations(annotations).WithLabels(labels).WithStatus(nodeStatus))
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

// seatCondition returns the Node condition that says whether a self-hosted kubelet holds the seat.
func seatCondition(kubelet report.Kubelet) corev1.NodeCondition {
	condition := corev1.NodeCondition{
		Type: names.SelfHostedKubeletCondition, Status: corev1.ConditionFalse,
		Reason: cmp.Or(kubelet.Reason, "NoKubelet"), Message: kubelet.Message,
	}
	if kubelet.Seat == report.ByPod {
		condition.Status = corev1.ConditionTrue
	}
	return condition
}

// configCondition returns the Node condition that says whether the last change of the kubelet's config has failed.
func configCondition(progress rollout.Progress) corev1.NodeCondition {
	condition := corev1.NodeCondition{
		Type: names.KubeletConfigCondition, Status: corev1.ConditionTrue,
		Reason: "ConfigProven", Message: "The kubelet runs a config that is proven on this node.",
	}
	if sources := rollout.ConfigMapNames(progress.Unapplied); progress.Failure != "" && len(sources) > 0 {
		condition.Status, condition.Reason = corev1.ConditionFalse, "ConfigRejected"
		condition.Message = fmt.Sprintf("The change of %s failed: %s", strings.Join(sources, " and "), progress.Failure)
	}
	return condition
}

// conditionPatches returns a patch for each wanted condition that the Node does not have already.
func conditionPatches(own *corev1.Node, wanted ...corev1.NodeCondition) (patches []*applycorev1.NodeConditionApplyConfiguration) {
	for _, want := range wanted {
		var old corev1.NodeCondition
		if i := slices.IndexFunc(own.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == want.Type }); i >= 0 {
			old = own.Status.Conditions[i]
		}
		patch := applycorev1.NodeCondition().WithType(want.Type).WithStatus(want.Status).
			WithReason(want.Reason).WithMessage(want.Message).WithLastHeartbeatTime(metav1.Now())
		if old.Status != want.Status {
			patch.WithLastTransitionTime(metav1.Now())
		} else if old.Reason == want.Reason && old.Message == want.Message {
			continue
		}
		patches = append(patches, patch)
	}
	return patches
}
