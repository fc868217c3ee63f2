//go:build e2e

package framework

import (
	"fmt"
	"testing"
	"time"
)

const (
	// KubeletHealthz is a script that succeeds if the node's kubelet answers its health check.
	KubeletHealthz = "curl -fsS -m 5 http://127.0.0.1:10248/healthz"
	// CountSystemKubeletStarts is a script that prints how often the system kubelet has started.
	CountSystemKubeletStarts = `journalctl -q _SYSTEMD_UNIT=kubelet.service | grep -c 'msg="started the kubelet"'`
	// PastHangTimeout is longer than the default hang timeout plus the interval of the watchdog's checks.
	PastHangTimeout = 20 * time.Second
)

// SeatFault is a way to break the kubelet pod.
type SeatFault struct {
	// Name completes the subtest's title, and says what happens to the pod's kubelet.
	Name string
	// Script causes the fault.
	Script string
	// EventReason is the reason of the Warning Event that must follow. If it is empty, no Event is required.
	EventReason string
}

// RunFallbackSubtest injects a fault in a subtest. It checks that the system kubelet takes the seat once, and that the same pod
// then gets it back.
func (n *Node) RunFallbackSubtest(t *testing.T, fault SeatFault) {
	t.Helper()
	n.Subtest(t, "the system kubelet takes over when the pod's kubelet "+fault.Name, func(t *testing.T) {
		before := n.Status(t).Kubelet
		starts := n.Sh(t, CountSystemKubeletStarts)
		n.Sh(t, fault.Script)
		n.WaitFor(t, "the system kubelet", fmt.Sprintf("[ $(%s) = $((%s+1)) ]", CountSystemKubeletStarts, starts))
		n.WaitHealthy(t)
		if after := n.Status(t).Kubelet; after.Pod != before.Pod || after.Fallbacks > before.Fallbacks+1 {
			t.Errorf("want the same pod back after one fallback: before %+v, after %+v", before, after)
		}
		if fault.EventReason != "" {
			n.WaitFor(t, "the Event", "kubectl get events --field-selector type=Warning,reason="+fault.EventReason+" -o name | grep -q .")
		}
		// Deleting the pod that has the seat must finish, and its replacement must start.
		n.ReplaceKubeletPod(t)
	})
}

// QuarantineKubeletPod kills the pod's kubelet until the node quarantines the pod, and returns the pod's name.
func (n *Node) QuarantineKubeletPod(t *testing.T) string {
	t.Helper()
	before := n.Status(t).Kubelet
	pod := before.Pod
	for kills := range 3 {
		// A killed kubelet has the seat until it has died. Without the count, the next kill could hit the system kubelet.
		n.WaitForStatus(t, "the pod to have the seat", func(s NodeStatus) bool {
			return s.Kubelet.Pod == pod && s.Kubelet.Serving && s.Kubelet.Fallbacks == before.Fallbacks+kills
		})
		n.Sh(t, "kill -9 "+KubeletPID)
	}
	n.WaitForStatus(t, "the quarantine", func(s NodeStatus) bool {
		return len(s.Kubelet.Quarantined) == 1 && s.Kubelet.Seat == "system" && s.Kubelet.Serving
	})
	return pod
}

// ReplaceKubeletPod deletes the kubelet pod and waits for its replacement, which has no failures on record.
func (n *Node) ReplaceKubeletPod(t *testing.T) {
	t.Helper()
	n.Sh(t, "kubectl -n kube-system delete pod -l k8s-app=kubelet --timeout "+WaitTimeout().String())
	n.WaitHealthy(t)
}

// ExpectSeat checks that the pod has the seat, that the node has fallen back so many times, and that no pod is quarantined.
func (n *Node) ExpectSeat(t *testing.T, pod string, fallbacks int) {
	t.Helper()
	if k := n.Status(t).Kubelet; k.Pod != pod || k.Fallbacks != fallbacks || len(k.Quarantined) > 0 {
		t.Errorf("want pod %s in the seat after %d fallbacks, and no quarantine: %+v", pod, fallbacks, k)
	}
}
