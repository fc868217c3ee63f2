package adopt

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/kubeobject"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
	"github.com/bootlet/bootlet/pkg/internal/feature/status"
	"github.com/bootlet/bootlet/pkg/internal/system/host"
	"github.com/bootlet/bootlet/pkg/internal/system/seatdir"
	"github.com/bootlet/bootlet/pkg/internal/system/systemd"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	// startTimeout bounds a kubelet's start. It leaves time to roll back before the cluster marks the node NotReady.
	startTimeout = 30 * time.Second
	// quietPeriod is how long the runtime must have started no container before a restart. quietTimeout bounds that wait.
	quietPeriod  = time.Second
	quietTimeout = 15 * time.Second
)

func (c *nodeCommand) close() {
	if c.runtime != nil {
		c.runtime.Close()
	}
}

func (c *nodeCommand) seatDir() *seatdir.Dir { return seatdir.Open(c.node, c.settings, c.runtime) }

func (c *nodeCommand) seatReport() report.Kubelet {
	return seatdir.Report(c.seatDir().Read(), c.node.ProvenKubelets())
}

// restartKubelet installs dropIn and restarts kubelet.service in one systemd job, which completes even if this process is killed.
// It first waits for the containers that are starting, since the next kubelet would start them again.
func (c *nodeCommand) restartKubelet(ctx context.Context, dropIn host.DropIn) error {
	_ = c.waitFor(ctx, "the runtime to start no containers", quietTimeout, func(ctx context.Context) error {
		if busy, _ := c.runtime.HasStartingPods(ctx, time.Now().Add(-quietPeriod)); busy {
			return errors.New("the runtime is starting containers")
		}
		return nil
	})
	if err := dropIn.Install(ctx); err != nil {
		return err
	}
	return systemd.Restart(ctx, nodestate.KubeletUnit)
}

// restartUnderBootlet restarts kubelet.service as the system kubelet, and waits until a kubelet serves.
func (c *nodeCommand) restartUnderBootlet(ctx context.Context) error {
	failures := c.seatReport().Fallbacks
	if err := c.restartKubelet(ctx, host.Adopting); err != nil {
		return err
	}
	return c.waitFor(ctx, "the kubelet to come up under bootlet", startTimeout, func(context.Context) error {
		k := c.seatReport()
		switch {
		case k.Serving:
			return nil
		case k.Fallbacks-failures >= c.settings.Seat.MaxFailures:
			return wait.Permanent(errors.New("the kubelet does not come up under bootlet: " + k.Message))
		case k.Message == "" || !k.FallbackReady:
			return errors.New("the system kubelet has not started: see 'journalctl -u kubelet'")
		}
		return errors.New("it has not answered yet: " + k.Message)
	})
}

func (a *adoption) waitForSelfHostedKubelet(ctx context.Context) error {
	if err := a.waitForProvenPod(ctx, false); err != nil {
		return hint.Errorf("%w\nthe node is under bootlet, with its system kubelet to fall back on", err).
			Fix("see 'kubectl -n kube-system describe ds/kubelet', then run adopt again, or 'bootlet eject'")
	}
	return nil
}

// waitForProvenPod waits until a proven kubelet pod has the seat and is Ready. With failFast, a pod's first failure ends the wait.
func (a *adoption) waitForProvenPod(ctx context.Context, failFast bool) error {
	return a.waitFor(ctx, "a proven kubelet pod", a.Timeout, func(ctx context.Context) error {
		pods, err := a.nodeAPI.kubeletPods(ctx)
		if err != nil {
			return err
		}
		k := a.seatReport()
		failed, err := checkKubeletPods(pods, k)
		if failed && failFast {
			return wait.Permanent(err)
		} else if err == nil {
			a.result.Version = k.Version
		}
		return err
	})
}

// checkKubeletPods returns why no proven, Ready pod has the seat yet, and whether that is because a pod has failed.
func checkKubeletPods(pods []corev1.Pod, k report.Kubelet) (failed bool, missing error) {
	pods = slices.DeleteFunc(slices.Clone(pods), func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })
	if len(pods) == 0 {
		return false, errors.New("the DaemonSet has no pod on this node yet")
	}
	problems := status.KubeletProblems(k)
	if len(problems) == 0 && slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return pod.Name == k.Pod && kubeobject.PodReady(&pod) }) {
		return false, nil
	}
	for _, pod := range pods {
		for _, container := range pod.Status.ContainerStatuses {
			if ended := rollout.FailedTermination(container); ended != nil && pod.Name != k.Pod {
				return true, fmt.Errorf("kubelet pod %s failed: %s", pod.Name, strings.TrimSpace(ended.Message))
			}
			if waiting := container.State.Waiting; waiting != nil && waiting.Message != "" {
				return false, fmt.Errorf("kubelet pod %s waits: %s", pod.Name, waiting.Message)
			}
		}
	}
	return false, errors.New(append(problems, "its kubelet pod is not Ready yet")[0])
}
