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

	"github.com/bootlet/bootlet/pkg/internal/install"
	"github.com/bootlet/bootlet/pkg/internal/kube"
	"github.com/bootlet/bootlet/pkg/internal/names"
	"github.com/bootlet/bootlet/pkg/internal/node"
	"github.com/bootlet/bootlet/pkg/internal/progress"
	"github.com/bootlet/bootlet/pkg/internal/report"
	"github.com/bootlet/bootlet/pkg/internal/status"
	"github.com/bootlet/bootlet/pkg/internal/systemd"
)

// podPatience is how long a Ready node waits for a kubelet pod that does not exist.
const podPatience = 30 * time.Second

// start returns once the self-hosted kubelet has the seat or, with a warning, once it is plain that the
// DaemonSet offers none that works. The node serves either way.
func (r *run) start(ctx context.Context, step *progress.Step) error {
	if err := r.startUnits(ctx); err != nil {
		return err
	}
	var readySince time.Time
	return r.asNode(ctx, step, "the self-hosted kubelet", func(ctx context.Context, client kubernetes.Interface) error {
		local, err := report.File().Read()
		if err != nil || !local.Agent.Alive() {
			return errors.New("the agent has not reported: see journalctl -u bootlet")
		}
		if !local.Kubelet.Serving {
			return fmt.Errorf("the kubelet is not serving: %s", local.Kubelet.Message)
		}
		own, err := client.CoreV1().Nodes().Get(ctx, r.Settings.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if ready, why := kube.NodeReady(own); ready != corev1.ConditionTrue && (!r.Cluster.PodNetwork.Disabled || ready != corev1.ConditionFalse) {
			return errors.New(status.NotReady + why)
		}
		if readySince.IsZero() {
			readySince = time.Now()
		}
		if local.Kubelet.Seat == report.ByPod && local.Kubelet.Proven {
			return nil
		}
		trouble, err := r.podTrouble(ctx, client, local.Kubelet, time.Since(readySince))
		if trouble != "" {
			step.Warn("the node runs on its system kubelet, " + local.Kubelet.Version + ", until the kubelet DaemonSet is mended\n" + trouble)
			return nil
		}
		return cmp.Or(err, errors.New(strings.Join(status.KubeletProblems(local.Kubelet), "; ")))
	})
}

// startUnits restarts those that have been trying with a credential that is now replaced.
func (r *run) startUnits(ctx context.Context) error {
	begin := systemd.Start
	if !r.installed {
		begin = systemd.Restart
	}
	if !r.proxied() {
		if err := systemd.Disable(ctx, node.ProxyUnit); err != nil {
			return err
		}
	} else if err := begin(ctx, node.ProxyUnit); err != nil {
		return err
	}
	// The agent goes first, so that the pod network is there when the kubelet first looks.
	if err := begin(ctx, node.AgentUnit); err != nil {
		return err
	}
	return begin(ctx, node.KubeletUnit)
}

// podTrouble says why the kubelet pod will not take the seat, and nothing while it still may.
func (r *run) podTrouble(ctx context.Context, client kubernetes.Interface, kubelet report.Kubelet, waited time.Duration) (string, error) {
	pods := client.CoreV1().Pods(names.Namespace)
	list, err := pods.List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + r.Settings.Name, LabelSelector: names.AppLabel + "=" + names.Kubelet})
	if err != nil {
		return "", err
	}
	if len(list.Items) == 0 && waited > podPatience {
		return "it has no pod for this node", nil
	}
	for _, pod := range list.Items {
		// What a pod from before the enrolment has suffered was the old credential's fault.
		if r.record.Phase == install.Finished && !r.installed && !r.podsReplaced {
			if err := pods.Delete(ctx, pod.Name, metav1.DeleteOptions{}); err != nil {
				return "", err
			}
		} else if why := failure(pod); why != "" && kubelet.Seat == report.BySystem {
			return "pod " + pod.Name + ": " + why, nil
		}
	}
	r.podsReplaced = true
	return "", nil
}

func failure(pod corev1.Pod) string {
	if pod.DeletionTimestamp != nil {
		return ""
	}
	for _, c := range pod.Status.ContainerStatuses {
		if ended := cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated); ended != nil && ended.ExitCode != 0 && c.State.Running == nil {
			return cmp.Or(ended.Message, ended.Reason)
		}
		if waiting := c.State.Waiting; waiting != nil && waiting.Message != "" {
			return waiting.Message
		}
	}
	return ""
}
