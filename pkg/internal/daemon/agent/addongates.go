package agent

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bootlet/bootlet/pkg/internal/api/checks"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/addon"
	"github.com/bootlet/bootlet/pkg/internal/feature/health"
)

const (
	addonPoll = 200 * time.Millisecond
	// A new add-on pod whose containers are Ready gets this long to pass its check. kube-proxy has no probe, and so is Ready from its start.
	coreDNSTimeout   = 5 * time.Second
	kubeProxyTimeout = 20 * time.Second
)

// addonGatesJob returns the job that sets the readiness gates of this node's kube-proxy and CoreDNS pods. A pod that has
// passed once keeps its gate, and its own probes take over.
func (a *agent) addonGatesJob() func(context.Context) time.Duration {
	failing := map[types.UID]newAddonPod{}
	return func(ctx context.Context) time.Duration {
		host, err := a.healthHost()
		pods, _ := a.api.Pods()
		pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return err != nil || !addon.AwaitsCheck(pod) })
		next, stillFailing := recheckEvery, map[types.UID]newAddonPod{}
		for _, pod := range pods {
			seen := cmp.Or(failing[pod.UID], newAddonPod{time.Now(), a.currentReport().Checks.Get(checks.Service).State == checks.OK})
			gate := a.checkAddonPod(ctx, host, pod, seen)
			a.api.queueGate(string(pod.UID), gate)
			switch {
			case gate.proven:
			case gate.rejected:
				next = min(next, requestTimeout)
			default:
				next = a.settings.Seat.ScaleDuration(addonPoll)
			}
			stillFailing[pod.UID] = seen
		}
		failing = stillFailing
		return next
	}
}

// checkAddonPod runs a pod's check, and returns its gate. That is open if the pod passes, and rejected once it has failed for long enough.
func (a *agent) checkAddonPod(ctx context.Context, host health.Host, pod *corev1.Pod, seen newAddonPod) readinessGate {
	if expected, err := addon.ExpectsFailure(pod); err != nil {
		return readinessGate{rejected: true, message: err.Error()}
	} else if expected {
		return readinessGate{proven: true}
	}
	isDNS := pod.Labels[names.AppLabel] == names.DNSService
	var result checks.Result
	timeout := kubeProxyTimeout
	if isDNS {
		result, timeout = host.CoreDNSPod(ctx, pod), coreDNSTimeout
	} else {
		result = host.KubeProxy(ctx, seen.servicesWorked)
	}
	failingFor := time.Since(seen.since)
	if result.State == checks.OK || failingFor < a.settings.Seat.ScaleDuration(timeout) {
		return readinessGate{proven: result.State == checks.OK}
	}
	gate := readinessGate{rejected: true, message: checks.Results{result.Name.Result(checks.Failing, "%s", result.Message)}.Rejection()}
	// If no other pod answers either, a closed gate would keep the cluster from having any DNS, and silence is not this pod's fault.
	if isDNS && host.Network(ctx).Get(checks.DNS).State != checks.OK {
		gate.proven, gate.rejected = failingFor >= a.settings.Seat.ScaleDuration(time.Minute), result.State == checks.Failing
	}
	return gate
}

// newAddonPod is what the agent remembers of an add-on's pod that has yet to pass.
type newAddonPod struct {
	since time.Time
	// servicesWorked says that the check of Services passed when the pod appeared.
	servicesWorked bool
}
