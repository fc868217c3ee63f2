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
	// startPatience leaves time to go back before the cluster takes the node for lost.
	startPatience = 30 * time.Second
	// lull is how long the runtime must have started nothing; lullPatience keeps a busy node from holding things up.
	lull         = time.Second
	lullPatience = 15 * time.Second
)

func (r *run) close() {
	if r.runtime != nil {
		r.runtime.Close()
	}
}

func (r *run) table() *seatdir.Table { return seatdir.Open(r.node, r.settings, r.runtime) }

func (r *run) seat() report.Kubelet { return seatdir.Report(r.table().Look(), r.node.ProvenKubelets()) }

func probe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	kubelet := nodestate.NewKubeletProbe()
	defer kubelet.Close()
	return kubelet.Check(ctx)
}

// restart changes kubelets by one job of systemd's, which ends also if this process does not.
// It first lets the kubelet finish the containers that it is starting, which would be started twice.
func (r *run) restart(ctx context.Context, dropIn host.DropIn) error {
	_ = r.await(ctx, "the runtime to start no containers", lullPatience, func(ctx context.Context) error {
		if busy, _ := r.runtime.Starting(ctx, time.Now().Add(-lull)); busy {
			return errors.New("the runtime is starting containers")
		}
		return nil
	})
	if err := dropIn.Install(ctx); err != nil {
		return err
	}
	return systemd.Restart(ctx, nodestate.KubeletUnit)
}

func (r *run) restartUnderBootlet(ctx context.Context) error {
	failures := r.seat().Fallbacks
	if err := r.restart(ctx, host.Adopting); err != nil {
		return err
	}
	return r.await(ctx, "the kubelet to come up under bootlet", startPatience, func(context.Context) error {
		k := r.seat()
		switch {
		case k.Serving:
			return nil
		case k.Fallbacks-failures >= r.settings.Seat.MaxFailures:
			return wait.Permanent(errors.New("the kubelet does not come up under bootlet: " + k.Message))
		case k.Message == "" || !k.FallbackReady:
			return errors.New("the system kubelet has not started: see 'journalctl -u kubelet'")
		}
		return errors.New("it has not answered yet: " + k.Message)
	})
}

func (a *adoption) awaitPod(ctx context.Context) error {
	if err := a.awaitProof(ctx, false); err != nil {
		return hint.Errorf("%w\nthe node is under bootlet, with its system kubelet to fall back on", err).
			Fix("see 'kubectl -n kube-system describe ds/kubelet', then run adopt again, or 'bootlet eject'")
	}
	return nil
}

// awaitProof waits until a pod that is here to stay has the seat and is Ready. If strict, a pod's first failure ends the wait.
func (a *adoption) awaitProof(ctx context.Context, failFast bool) error {
	return a.await(ctx, "a proven kubelet pod", a.Timeout, func(ctx context.Context) error {
		pods, err := a.member.pods(ctx)
		if err != nil {
			return err
		}
		k := a.seat()
		failed, err := judgePods(pods, k)
		if failed && failFast {
			return wait.Permanent(err)
		} else if err == nil {
			a.result.Version = k.Version
		}
		return err
	})
}

// judgePods says what is still missing, and whether that is because a pod has failed.
func judgePods(pods []corev1.Pod, k report.Kubelet) (failed bool, missing error) {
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
			if ended := rollout.LastFailure(container); ended != nil && pod.Name != k.Pod {
				return true, fmt.Errorf("kubelet pod %s failed: %s", pod.Name, strings.TrimSpace(ended.Message))
			}
			if waiting := container.State.Waiting; waiting != nil && waiting.Message != "" {
				return false, fmt.Errorf("kubelet pod %s waits: %s", pod.Name, waiting.Message)
			}
		}
	}
	return false, errors.New(append(problems, "its kubelet pod is not Ready yet")[0])
}
