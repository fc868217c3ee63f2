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
			switch passes, rejection := a.checkAddonPod(ctx, host, pod, seen); {
			case passes:
				a.api.SetGate(string(pod.UID), true, "")
				continue
			case rejection != "":
				a.api.RejectPod(string(pod.UID), rejection)
				next = min(next, requestTimeout)
			default:
				next = addonPoll
			}
			stillFailing[pod.UID] = seen
		}
		failing = stillFailing
		return next
	}
}

// checkAddonPod reports whether a pod passes or else, once it has failed for long enough, why it is rejected.
func (a *agent) checkAddonPod(ctx context.Context, host health.Host, pod *corev1.Pod, seen newAddonPod) (passes bool, rejection string) {
	expected, err := checks.OnAddon.Expected(pod.Annotations)
	if err != nil {
		return false, err.Error()
	}
	isDNS := pod.Labels[names.AppLabel] == names.DNSService
	var result checks.Result
	timeout := kubeProxyTimeout
	if isDNS {
		result, timeout = host.CoreDNSPod(ctx, pod), coreDNSTimeout
	} else {
		result = host.KubeProxy(ctx, seen.servicesWorked)
	}
	switch failingFor := time.Since(seen.since); {
	case result.State == checks.OK || slices.Contains(expected, result.Name):
		return true, ""
	case failingFor < a.settings.Seat.ScaleDuration(timeout):
		return false, ""
	// If no other pod answers either, the gate protects nothing, and would keep the cluster from having any DNS.
	case isDNS && host.Network(ctx).Get(checks.DNS).State != checks.OK:
		return failingFor >= a.settings.Seat.ScaleDuration(time.Minute), ""
	}
	return false, checks.Results{result}.Rejection()
}

// newAddonPod is what the agent remembers of an add-on's pod that has yet to pass.
type newAddonPod struct {
	since time.Time
	// servicesWorked says that the check of Services passed when the pod appeared.
	servicesWorked bool
}
