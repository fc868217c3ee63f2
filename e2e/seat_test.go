//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/bootlet/bootlet/hack/lab"
)

const (
	kubeletAnswers = "curl -fsS -m 5 http://127.0.0.1:10248/healthz"
	metrics        = "curl -fsS http://127.0.0.1:10270/metrics"
	selfHosted     = `kubectl get nodes -o jsonpath='{.items[0].status.conditions[?(@.type=="SelfHostedKubelet")].status}'`
	// takeovers counts the starts of the system kubelet.
	takeovers = `journalctl -q _SYSTEMD_UNIT=kubelet.service | grep -c 'msg="started the kubelet"'`
	// beyondHang outlasts the default hang timeout, with room for the watchdog's pace.
	beyondHang = 20 * time.Second
)

// TestCoreSeat breaks the kubelet, under a workload that must not notice.
func TestCoreSeat(t *testing.T) {
	n := newCluster(t)
	n.startWeb(t)
	n.keepContainers(t)

	n.fallBack(t, seatFault{"exits", "kill -TERM " + seated, "KubeletExited"})
	n.fallBack(t, seatFault{"hangs", "kill -STOP " + seated, "KubeletHung"})

	n.subtest(t, "a kubelet that keeps failing is quarantined, and everything says so", func(t *testing.T) {
		pod := n.quarantine(t)
		n.expectFailure(t, "bootlet status", pod+" is quarantined")
		n.awaitOutput(t, "the condition", selfHosted, "False")
		n.await(t, "the Event", "kubectl get events --field-selector reason=KubeletQuarantined -o name | grep -q .")
		n.awaitOutput(t, "the pod not to look healthy", system+"get pod "+pod+` -o jsonpath='{.status.conditions[?(@.type=="Ready")].status}'`, "False")
		n.await(t, "the reason", system+"get pod "+pod+" -o jsonpath='{.status.containerStatuses[0]..terminated.message}' | grep -q quarantined")
		expectMetrics(t, n, `bootlet_kubelet_seat{holder="system"} 1`, "bootlet_kubelet_quarantined 1", "bootlet_kubelet_quarantines_total 1",
			fmt.Sprintf("bootlet_kubelet_fallbacks_total %d", n.status(t).Kubelet.Fallbacks),
			`bootlet_checkpoint_stored{daemonset="kube-apiserver"} 1`, `bootlet_certificate_expiry_timestamp_seconds{path="/etc/kubernetes/pki/apiserver.crt"} `)
		n.freshKubeletPod(t)
		n.awaitOutput(t, "the condition", selfHosted, "True")
	})

	n.subtest(t, "a bad flag stalls its rollout, and undo ends it", func(t *testing.T) {
		n.keepOutput(t, "echo "+seated)
		n.sh(t, setKubeletArg("--no-such-flag"))
		n.await(t, "the reason", system+"get pods -l k8s-app=kubelet -o jsonpath='{..terminated.message}' | grep -q 'unknown flag'")
		n.sh(t, "kubectl logs web; "+system+"rollout undo ds/kubelet")
		n.awaitHealthy(t)
	})
}

func TestSeatHabits(t *testing.T) {
	n := newCluster(t)
	n.startWeb(t)
	n.keepContainers(t)

	n.fallBack(t, seatFault{"loses its runner", "kill -9 " + podRunner, "RunnerLost"})
	n.fallBack(t, seatFault{"loses its container", "crictl rm -f $(crictl ps -q --name '^kubelet$')", ""})

	n.subtest(t, "killing the agent or the standby runner disturbs nothing", func(t *testing.T) {
		n.keepOutput(t, "echo "+seated+"; "+staticPods+"; "+checkpointFiles)
		for _, unit := range []string{"bootlet", "kubelet"} {
			old := n.sh(t, "systemctl show -P MainPID "+unit)
			n.sh(t, "kill -9 "+old)
			n.await(t, unit+".service to return", "systemctl show -P MainPID "+unit+" | grep -qvxE '0|"+old+"'")
			n.awaitHealthy(t)
		}
	})

	n.subtest(t, "systemctl acts on whichever kubelet has the seat", func(t *testing.T) {
		before, old := n.status(t).Kubelet, n.sh(t, "echo "+seated)
		n.sh(t, "systemctl restart kubelet")
		n.await(t, "the old kubelet to be gone", "! kill -0 "+old)
		n.awaitHealthy(t)
		n.sh(t, "systemctl stop kubelet; ! "+kubeletAnswers)
		n.await(t, "the kubelet to be gone", "! pgrep -x kubelet")
		throughout(t, "no kubelet should run", 3*time.Second, n.succeeds(t, "! pgrep -x kubelet"))
		n.expectFailure(t, "bootlet status", "no kubelet has the seat")
		n.sh(t, "systemctl start kubelet")
		n.awaitHealthy(t)
		n.expectSameSeat(t, before.Pod, before.Fallbacks)
		n.sh(t, "journalctl -u kubelet | grep \" "+seated+" .*Started kubelet\" >/dev/null")
	})

	n.subtest(t, "another minor rolls out, becomes the fallback, and restarts nothing", func(t *testing.T) {
		n.sh(t, system+"set image ds/kubelet kubelet="+lab.KubeletImage("1.33.4"))
		n.awaitStatus(t, "the new checkpoint", func(s nodeStatus) bool { return s.Kubelet.FallbackVersion == "1.33.4" })
		n.awaitHealthy(t)
		n.awaitOutput(t, "the Node's version", "kubectl get nodes -o jsonpath='{.items[0].status.nodeInfo.kubeletVersion}'", "v1.33.4")
	})

	n.subtest(t, "without the DaemonSet the node runs on its system kubelet", func(t *testing.T) {
		n.sh(t, system+"delete ds kubelet --cascade=foreground --timeout "+patience().String())
		n.awaitStatus(t, "the system kubelet", func(s nodeStatus) bool {
			return s.Kubelet.Seat == "system" && s.Kubelet.Serving && s.Kubelet.Version == "1.33.4"
		})
		n.sh(t, "kubectl run once --image registry.lab.test/busybox:1 --restart Never --attach --rm -- true")
		n.sh(t, "kubectl apply -f "+assetDir+"/manifests/kubelet.yaml")
		n.awaitStatus(t, "the first minor again", func(s nodeStatus) bool { return s.Kubelet.FallbackVersion == "1.34.3" })
		n.awaitHealthy(t)
		n.awaitWeb(t)
	})
}

// seatFault is a script that breaks the kubelet pod, and the Event that follows.
type seatFault struct{ name, script, reason string }

func (n *node) fallBack(t *testing.T, fault seatFault) {
	t.Helper()
	n.subtest(t, "the system kubelet stands in when the pod's "+fault.name, func(t *testing.T) {
		before := n.status(t).Kubelet
		starts := n.sh(t, takeovers)
		n.sh(t, fault.script)
		n.await(t, "the system kubelet", fmt.Sprintf("[ $(%s) = $((%s+1)) ]", takeovers, starts))
		n.awaitHealthy(t)
		if after := n.status(t).Kubelet; after.Pod != before.Pod || after.Fallbacks > before.Fallbacks+1 {
			t.Errorf("want the same pod back after one fallback: before %+v, after %+v", before, after)
		}
		if fault.reason != "" {
			n.await(t, "the Event", "kubectl get events --field-selector type=Warning,reason="+fault.reason+" -o name | grep -q .")
		}
		// Deleting the pod that has the seat must finish, and its replacement must start.
		n.freshKubeletPod(t)
	})
}

// quarantine kills the kubelet pod's kubelet until the node gives it up, and returns the pod's name.
func (n *node) quarantine(t *testing.T) string {
	t.Helper()
	before := n.status(t).Kubelet
	pod := before.Pod
	for kills := range 3 {
		// A killed kubelet has the seat until it has died. Without the count, the next kill could hit its stand-in.
		n.awaitStatus(t, "the pod to have the seat", func(s nodeStatus) bool {
			return s.Kubelet.Pod == pod && s.Kubelet.Serving && s.Kubelet.Fallbacks == before.Fallbacks+kills
		})
		n.sh(t, "kill -9 "+seated)
	}
	n.awaitStatus(t, "the quarantine", func(s nodeStatus) bool {
		return len(s.Kubelet.Quarantined) == 1 && s.Kubelet.Seat == "system" && s.Kubelet.Serving
	})
	return pod
}

func (n *node) expectSameSeat(t *testing.T, pod string, fallbacks int) {
	t.Helper()
	if k := n.status(t).Kubelet; k.Pod != pod || k.Fallbacks != fallbacks || len(k.Quarantined) > 0 {
		t.Errorf("want pod %s in the seat after %d fallbacks, and no quarantine: %+v", pod, fallbacks, k)
	}
}

func expectMetrics(t *testing.T, n *node, lines ...string) {
	t.Helper()
	text := n.sh(t, metrics)
	for _, line := range lines {
		if !strings.Contains(text, "\n"+line) {
			t.Errorf("the metrics lack %q:\n%s", line, text)
		}
	}
}
