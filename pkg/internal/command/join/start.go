package join

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/bootlet/bootlet/pkg/internal/api/kubeobject"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/command/pivot"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
	"github.com/bootlet/bootlet/pkg/internal/feature/status"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/system/systemd"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// How long a Ready node waits for a kubelet pod that does not exist, and for one that has no permit yet.
const (
	missingPodTimeout = 30 * time.Second
	permitTimeout     = 10 * time.Second
)

// startKubelet starts the node's units, and waits until it is Ready and the self-hosted kubelet has the seat.
// If the DaemonSet has no pod that works, it only warns, since the system kubelet serves.
func (j *joiner) startKubelet(ctx context.Context, step *ui.Step) error {
	if err := j.startUnits(ctx); err != nil {
		return err
	}
	var readySince time.Time
	return j.requestAsNode(ctx, step, "the self-hosted kubelet", func(ctx context.Context, client kubernetes.Interface) error {
		local, err := pivot.ReadAgentReport(j.Node)
		if err != nil {
			return err
		}
		if !local.Kubelet.Serving {
			return fmt.Errorf("the kubelet is not serving: %s", local.Kubelet.Message)
		}
		own, err := client.CoreV1().Nodes().Get(ctx, j.Settings.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		// Without bootlet's pod network, the node stays NotReady until the user installs one.
		ready, why := kubeobject.NodeReady(own)
		if ready != corev1.ConditionTrue && (!j.Cluster.PodNetwork.Disabled || ready != corev1.ConditionFalse) {
			return errors.New(status.NotReadyPrefix + why)
		}
		if readySince.IsZero() {
			readySince = time.Now()
		}
		if local.Kubelet.Seat == report.ByPod && local.Kubelet.Proven {
			return nil
		}
		trouble, err := j.kubeletPodProblem(ctx, client, local.Kubelet, rollout.ProgressOf(own), time.Since(readySince))
		if trouble != "" {
			step.Warn("the node runs on its system kubelet, " + local.Kubelet.Version +
				", until the kubelet DaemonSet has a pod for it that works\n" + trouble)
			return nil
		}
		return cmp.Or(err, errors.New(strings.Join(status.KubeletProblems(local.Kubelet), "; ")))
	})
}

// startUnits starts the API proxy, the agent and the kubelet. After an enrolment it restarts them, since they may hold an old credential.
func (j *joiner) startUnits(ctx context.Context) error {
	begin := systemd.Start
	if !j.enrolled {
		begin = systemd.Restart
	}
	if !j.usesProxy() {
		if err := systemd.Disable(ctx, nodestate.ProxyUnit); err != nil {
			return err
		}
	} else if err := begin(ctx, nodestate.ProxyUnit); err != nil {
		return err
	}
	// The agent goes first, so that the pod network is there when the kubelet first checks.
	if err := begin(ctx, nodestate.AgentUnit); err != nil {
		return err
	}
	return begin(ctx, nodestate.KubeletUnit)
}

// kubeletPodProblem returns why the kubelet pod will not take the seat, or "" while it still may.
// After a new enrolment of a finished node, it first deletes the old pod.
func (j *joiner) kubeletPodProblem(ctx context.Context, client kubernetes.Interface, kubelet report.Kubelet,
	progress rollout.Progress, waited time.Duration) (string, error) {
	pods := client.CoreV1().Pods(names.Namespace)
	list, err := pods.List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + j.Settings.Name, LabelSelector: names.AppLabel})
	if err != nil {
		return "", err
	}
	pod := rollout.TargetPod(kubeobject.Pointers(list.Items))
	// The failures of a pod from before the enrolment were caused by the old credential.
	if pod != nil && j.setup.Phase == nodestate.Finished && !j.enrolled && !j.podsReplaced {
		err := pods.Delete(ctx, pod.Name, metav1.DeleteOptions{})
		j.podsReplaced = err == nil
		return "", err
	}
	j.podsReplaced = true
	switch {
	case pod == nil && waited > missingPodTimeout:
		return "it has no pod for this node", nil
	case pod == nil || kubelet.Seat != report.BySystem:
		return "", nil
	case rollout.LastingPodFailure(pod, time.Now()) != "":
		return "pod " + pod.Name + ": " + rollout.PodFailure(pod), nil
	}
	permit := rollout.PermitOf(pod)
	inRollout := progress.Change != "" && progress.Change == permit.Change && !progress.Done
	if inRollout && permit.Stage != rollout.Permitted && waited > permitTimeout {
		return "pod " + pod.Name + " has another kubelet, and waits for its rollout: see bootlet kubelet status", nil
	}
	return "", nil
}

// waitForWorkloads waits until a pod on this node reaches a Service by its name.
func (j *joiner) waitForWorkloads(ctx context.Context, step *ui.Step) error {
	client, err := kube.Client(j.Node.Path(nodestate.KubeletKubeconfig))
	if err != nil {
		return err
	}
	if err := j.ProbePod(client).WaitForWorkloads(ctx, step.SetWaitReason); err != nil {
		return fmt.Errorf("the node has joined, but its pods do not work yet\n%w", err)
	}
	return nil
}
