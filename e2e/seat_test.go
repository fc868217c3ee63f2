//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/bootlet/bootlet/e2e/framework"
	"github.com/bootlet/bootlet/hack/lab"
)

const (
	metrics    = "curl -fsS http://127.0.0.1:10270/metrics"
	selfHosted = `kubectl get nodes -o jsonpath='{.items[0].status.conditions[?(@.type=="SelfHostedKubelet")].status}'`
	// checkpointFiles is a script whose output changes whenever a checkpoint is written.
	checkpointFiles = "stat -c '%n %i %y' /var/lib/bootlet/checkpoints/*.json /var/lib/bootlet/kubelet.json"
)

// breakKubelet breaks the kubelet in several ways, and checks that no workload restarts.
func breakKubelet(t *testing.T, n *framework.Node) {
	n.StartWeb(t)
	n.ForbidRestarts(t)

	n.RunFallbackSubtest(t, framework.SeatFault{Name: "exits", Script: "kill -TERM " + framework.KubeletPID, EventReason: "KubeletExited"})
	n.RunFallbackSubtest(t, framework.SeatFault{Name: "hangs", Script: "kill -STOP " + framework.KubeletPID, EventReason: "KubeletHung"})

	n.Subtest(t, "a kubelet that keeps failing is quarantined, and everything says so", func(t *testing.T) {
		pod := n.QuarantineKubeletPod(t)
		n.ExpectFailure(t, "bootlet status", pod+" is quarantined")
		n.WaitForOutput(t, "the condition", selfHosted, "False")
		n.WaitFor(t, "the Event", "kubectl get events --field-selector reason=KubeletQuarantined -o name | grep -q .")
		n.WaitForOutput(t, "the pod not to look healthy",
			"kubectl -n kube-system get pod "+pod+` -o jsonpath='{.status.conditions[?(@.type=="Ready")].status}'`, "False")
		n.WaitFor(t, "the reason",
			"kubectl -n kube-system get pod "+pod+" -o jsonpath='{.status.containerStatuses[0]..terminated.message}' | grep -q quarantined")
		expectMetrics(t, n, `bootlet_kubelet_seat{holder="system"} 1`, "bootlet_kubelet_quarantined 1", "bootlet_kubelet_quarantines_total 1",
			fmt.Sprintf("bootlet_kubelet_fallbacks_total %d", n.Status(t).Kubelet.Fallbacks),
			`bootlet_checkpoint_stored{daemonset="kube-apiserver"} 1`,
			`bootlet_certificate_expiry_timestamp_seconds{path="/etc/kubernetes/pki/apiserver.crt"} `)
		n.ReplaceKubeletPod(t)
		n.WaitForOutput(t, "the condition", selfHosted, "True")
	})

	n.Subtest(t, "a bad flag stalls its rollout, and undo ends it", func(t *testing.T) {
		n.ForbidChange(t, "echo "+framework.KubeletPID)
		n.Sh(t, framework.SetKubeletArg("--no-such-flag"))
		n.WaitFor(t, "the reason",
			"kubectl -n kube-system get pods -l k8s-app=kubelet -o jsonpath='{..terminated.message}' | grep -q 'unknown flag'")
		n.Sh(t, "kubectl logs web; kubectl -n kube-system rollout undo ds/kubelet")
		n.WaitHealthy(t)
	})
}

func TestSeatRunnersAndSystemctl(t *testing.T) {
	n := framework.NewCluster(t)
	n.StartWeb(t)
	n.ForbidRestarts(t)

	n.RunFallbackSubtest(t, framework.SeatFault{
		Name: "loses its runner", Script: "kill -9 " + framework.PodRunnerPID, EventReason: "RunnerLost",
	})
	n.RunFallbackSubtest(t, framework.SeatFault{Name: "loses its container", Script: "crictl rm -f $(crictl ps -q --name '^kubelet$')"})

	n.Subtest(t, "killing the agent or the standby runner disturbs nothing", func(t *testing.T) {
		n.ForbidChange(t, "echo "+framework.KubeletPID+"; "+framework.ListStaticPods+"; "+checkpointFiles)
		for _, unit := range []string{"bootlet", "kubelet"} {
			old := n.Sh(t, "systemctl show -P MainPID "+unit)
			n.Sh(t, "kill -9 "+old)
			n.WaitFor(t, unit+".service to return", "systemctl show -P MainPID "+unit+" | grep -qvxE '0|"+old+"'")
			n.WaitHealthy(t)
		}
	})

	n.Subtest(t, "systemctl acts on whichever kubelet has the seat", func(t *testing.T) {
		before, old := n.Status(t).Kubelet, n.Sh(t, "echo "+framework.KubeletPID)
		n.Sh(t, "systemctl restart kubelet")
		n.WaitFor(t, "the old kubelet to be gone", "! kill -0 "+old)
		n.WaitHealthy(t)
		n.Sh(t, "systemctl stop kubelet; ! "+framework.KubeletHealthz)
		n.WaitFor(t, "the kubelet to be gone", "! pgrep -x kubelet")
		framework.Consistently(t, "no kubelet should run", 3*time.Second, n.Succeeds(t, "! pgrep -x kubelet"))
		n.ExpectFailure(t, "bootlet status", "no kubelet has the seat")
		n.Sh(t, "systemctl start kubelet")
		n.WaitHealthy(t)
		n.ExpectSeat(t, before.Pod, before.Fallbacks)
		n.Sh(t, "journalctl -u kubelet | grep \" "+framework.KubeletPID+" .*Started kubelet\" >/dev/null")
	})

	n.Subtest(t, "another minor rolls out, becomes the fallback, and restarts nothing", func(t *testing.T) {
		n.Sh(t, "kubectl -n kube-system set image ds/kubelet kubelet="+lab.KubeletImage("1.33.4"))
		n.WaitForStatus(t, "the new checkpoint", func(s framework.NodeStatus) bool { return s.Kubelet.FallbackVersion == "1.33.4" })
		n.WaitHealthy(t)
		n.WaitForOutput(t, "the Node's version", "kubectl get nodes -o jsonpath='{.items[0].status.nodeInfo.kubeletVersion}'", "v1.33.4")
	})

	n.Subtest(t, "without the DaemonSet the node runs on its system kubelet", func(t *testing.T) {
		n.Sh(t, "kubectl -n kube-system delete ds kubelet --cascade=foreground --timeout "+framework.WaitTimeout().String())
		n.WaitForStatus(t, "the system kubelet", func(s framework.NodeStatus) bool {
			return s.Kubelet.Seat == "system" && s.Kubelet.Serving && s.Kubelet.Version == "1.33.4"
		})
		n.Sh(t, "kubectl run once --image registry.lab.test/busybox:1 --restart Never --attach --rm -- true")
		n.Sh(t, "kubectl apply -f "+framework.AssetDir+"/manifests/kubelet.yaml")
		n.WaitForStatus(t, "the first minor again", func(s framework.NodeStatus) bool { return s.Kubelet.FallbackVersion == "1.34.3" })
		n.WaitHealthy(t)
		n.WaitForWeb(t)
	})
}

func expectMetrics(t *testing.T, n *framework.Node, lines ...string) {
	t.Helper()
	text := n.Sh(t, metrics)
	for _, line := range lines {
		if !strings.Contains(text, "\n"+line) {
			t.Errorf("the metrics lack %q:\n%s", line, text)
		}
	}
}
