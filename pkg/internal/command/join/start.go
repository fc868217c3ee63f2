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
	"github.com/bootlet/bootlet/pkg/internal/system/systemd"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// How long a Ready node waits for a kubelet pod that does not exist, and for one that a rollout holds back.
const (
	podPatience  = 30 * time.Second
	turnPatience = 10 * time.Second
)

// start returns once the self-hosted kubelet has the seat or, with a warning, once it is plain that the
// DaemonSet offers none that works. The node serves either way.
func (r *run) start(ctx context.Context, step *ui.Step) error {
	if err := r.startUnits(ctx); err != nil {
		return err
	}
	var readySince time.Time
	return r.asNode(ctx, step, "the self-hosted kubelet", func(ctx context.Context, client kubernetes.Interface) error {
		local, err := pivot.ReadAgentReport(r.Node)
		if err != nil {
			return err
		}
		if !local.Kubelet.Serving {
			return fmt.Errorf("the kubelet is not serving: %s", local.Kubelet.Message)
		}
		own, err := client.CoreV1().Nodes().Get(ctx, r.Settings.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if ready, why := kubeobject.NodeReady(own); ready != corev1.ConditionTrue && (!r.Cluster.PodNetwork.Disabled || ready != corev1.ConditionFalse) {
			return errors.New(status.NotReady + why)
		}
		if readySince.IsZero() {
			readySince = time.Now()
		}
		if local.Kubelet.Seat == report.ByPod && local.Kubelet.Proven {
			return nil
		}
		trouble, err := r.podTrouble(ctx, client, local.Kubelet, rollout.ProgressOf(own), time.Since(readySince))
		if trouble != "" {
			step.Warn("the node runs on its system kubelet, " + local.Kubelet.Version + ", until the kubelet DaemonSet has a pod for it that works\n" + trouble)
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
		if err := systemd.Disable(ctx, nodestate.ProxyUnit); err != nil {
			return err
		}
	} else if err := begin(ctx, nodestate.ProxyUnit); err != nil {
		return err
	}
	// The agent goes first, so that the pod network is there when the kubelet first looks.
	if err := begin(ctx, nodestate.AgentUnit); err != nil {
		return err
	}
	return begin(ctx, nodestate.KubeletUnit)
}

// podTrouble says why the kubelet pod will not take the seat, and nothing while it still may.
func (r *run) podTrouble(ctx context.Context, client kubernetes.Interface, kubelet report.Kubelet, progress rollout.Progress, waited time.Duration) (string, error) {
	pods := client.CoreV1().Pods(names.Namespace)
	list, err := pods.List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + r.Settings.Name, LabelSelector: names.AppLabel})
	if err != nil {
		return "", err
	}
	var own []*corev1.Pod
	for i := range list.Items {
		own = append(own, &list.Items[i])
	}
	pod := rollout.Target(own)
	// What a pod from before the enrolment has suffered was the old credential's fault.
	if pod != nil && r.setup.Phase == nodestate.Finished && !r.installed && !r.podsReplaced {
		err := pods.Delete(ctx, pod.Name, metav1.DeleteOptions{})
		r.podsReplaced = err == nil
		return "", err
	}
	r.podsReplaced = true
	switch {
	case pod == nil && waited > podPatience:
		return "it has no pod for this node", nil
	case pod == nil || kubelet.Seat != report.BySystem:
		return "", nil
	case rollout.LastingPodFailure(pod, time.Now()) != "":
		return "pod " + pod.Name + ": " + rollout.PodFailure(pod), nil
	}
	order := rollout.OrderOf(pod)
	if progress.Change != "" && progress.Change == order.Change && !progress.Done && order.Stage != rollout.Permitted && waited > turnPatience {
		return "pod " + pod.Name + " has another kubelet, and waits for its rollout: see bootlet kubelet status", nil
	}
	return "", nil
}
