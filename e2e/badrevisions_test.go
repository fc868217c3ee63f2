//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/bootlet/bootlet/e2e/framework"
	"github.com/bootlet/bootlet/hack/lab"
)

func TestBadRevisions(t *testing.T) {
	f := framework.NewFleet(t)
	f.Sh(t, framework.RunWebPod("a", f.Node)+"\n"+framework.RunWebPod("b", f.Workers[0])+"\n"+framework.RunWebPod("c", f.Workers[1]))
	f.WaitForPodTraffic(t, "a", "b", "c")
	f.WaitForRollout(t)
	version := lab.DefaultVersion()

	for _, bad := range []struct{ name, script, fake, reason string }{
		{name: "a file that is not a kubelet", fake: "echo hello", reason: "no kubelet"},
		{name: "an unknown flag", script: framework.SetKubeletArg("--no-such-flag"), reason: "unknown flag"},
		{name: "a missing image", script: "kubectl -n kube-system set image ds/kubelet kubelet=registry.lab.test/none:1",
			reason: "registry.lab.test/none"},
		{name: "a wrong checksum", script: "kubectl -n kube-system set env ds/kubelet KUBELET_VERSION=1.34.0 KUBELET_SHA256_AMD64=" +
			strings.Repeat("a", 64), reason: "SHA-256"},
		{name: "one that exits after some seconds", fake: signalledAfter(3, "ABRT"), reason: "exited"},
		{name: "one that is killed again and again", fake: signalledAfter(3, "KILL"), reason: "quarantined after 3 failures"},
		{name: "one that hangs", fake: signalledAfter(3, "STOP"), reason: "/healthz"},
		{name: "one that cannot use the API", script: framework.SetKubeletArg("--kube-api-content-type=application/x-nothing"), reason: "Lease"},
		{name: "one that cannot start pods", script: framework.SetKubeletArg("--pod-max-pids=1"), reason: "could not start a pod"},
		{name: "one that would kill pods", script: framework.SetKubeletArg("--max-pods=1"), reason: "would kill pods"},
	} {
		f.Step(t, bad.name, func(t *testing.T) {
			f.ForbidDisruption(t)
			if bad.fake != "" {
				bad.script = f.StoreFakeKubelet(t, version, bad.fake)
			}
			f.ExpectRolloutStalls(t, bad.script, bad.reason)
			f.Sh(t, "kubectl logs a; kubectl logs b; kubectl logs c")
			f.ExpectKubeletStarts(t, framework.UndoKubelet, 0, 0, 0)
		})
	}

	f.Step(t, "a second edit during a stall", func(t *testing.T) {
		f.ForbidDisruption(t)
		f.ExpectRolloutStalls(t, framework.SetKubeletArg("--image-gc-high-threshold=200"), "imageGCHighThresholdPercent")
		f.ExpectRolloutStalls(t, framework.SetKubeletArg("--oom-score-adj=5000"), "oomScoreAdj")
		f.ExpectKubeletStarts(t, framework.SetKubeletArg("--v=1")+"; kubectl -n kube-system rollout status ds/kubelet --timeout 4m", 1, 1, 1)
	})

	f.Step(t, "bad config breaks no node, and the condition names its source", func(t *testing.T) { expectSurvivesBadConfig(t, f) })

	f.Step(t, "the CPU manager's policy changes, and changes back in a fallback", func(t *testing.T) {
		n := f.Workers[0]
		const static = "cpuManagerPolicy: static\nreservedSystemCPUs: \"0\"\n"
		const policy = `grep -o '"policyName":"[a-z]*"' /var/lib/kubelet/cpu_manager_state`
		f.Sh(t, "echo '"+static+"' | bootlet kubelet config diff -f - --node "+n.Name+" | grep -i drain")
		f.Sh(t, "echo '"+static+"' | "+framework.KubeletCommand("config apply -f - --delete-bare-pods --node "+n.Name))
		n.ExpectOutput(t, policy, `"policyName":"static"`)
		f.ExpectFailure(t, "kubectl get pod b", "not found")
		f.Sh(t, setConfig("kubelet-node-"+n.Name, "cpuManagerPolicy: none"))
		n.WaitForOutput(t, "the trial", policy, `"policyName":"none"`)
		n.Sh(t, "kill -ABRT "+framework.KubeletPID)
		n.WaitForOutput(t, "the fallback", framework.KubeletHealthz+" >/dev/null && "+policy, `"policyName":"static"`)
		f.Sh(t, framework.KubeletCommand("config delete --node "+n.Name))
	})

	f.Step(t, "a power cut, and the loss of the controller, in mid-trial", func(t *testing.T) {
		f.Sh(t, setConfig("kubelet-cluster", "maxPods: 90"))
		n := waitForTrial(t, f)
		n.CutPower(t)
		n.Boot(t)
		waitForTrial(t, f)
		f.Sh(t, "kubectl -n kube-system delete pod -l k8s-app=bootlet-controller --grace-period 0 --force")
		for _, n := range f.All() {
			f.WaitForOutput(t, "the new config", framework.GetMaxPods(n), "90")
		}
		f.WaitForRollout(t)
	})

	f.Step(t, "a kill from outside, in the trial and after it, does not stop a rollout", func(t *testing.T) {
		f.Sh(t, setConfig("kubelet-cluster", "maxPods: 80"))
		n := waitForTrial(t, f)
		n.Sh(t, "kill -9 "+framework.KubeletPID)
		n.WaitForStatus(t, "the trial to pass", func(s framework.NodeStatus) bool {
			return s.Kubelet.Proven && f.Run(t, framework.GetMaxPods(n)+" | grep -x 80").Err == nil
		})
		n.Sh(t, "kill -9 "+framework.KubeletPID)
		for _, n := range f.All() {
			f.WaitForOutput(t, "the new config", framework.GetMaxPods(n), "80")
		}
		f.WaitForRollout(t)
	})

	f.Step(t, "one that fails only after its trial stops the rollout, and each node that it reached falls back", func(t *testing.T) {
		since := f.CountKubeletStarts(t)
		f.Sh(t, f.StoreFakeKubelet(t, version, signalledAfter(13, "ABRT")))
		f.WaitFor(t, "the reason", "! bootlet kubelet status >/root/status 2>&1 && grep 'soon after its trial' /root/status")
		for i, n := range f.All() {
			if since()[i] > 0 {
				n.WaitFor(t, "a kubelet that keeps running", "[ $(ps -o etimes= -p "+framework.KubeletPID+") -gt 20 ]")
			}
		}
		if counts := since(); !slices.Contains(counts, 0) {
			t.Errorf("it reached every node: %v", counts)
		}
		f.Sh(t, framework.KubeletCommand("rollback"))
		f.WaitForRollout(t)
	})
}

// waitForTrial returns a worker whose kubelet is on trial.
func waitForTrial(t *testing.T, f framework.Fleet) (trying *framework.Node) {
	framework.Eventually(t, "a worker's trial", func() error {
		for _, trying = range f.Workers {
			if k := trying.Status(t).Kubelet; k.Seat == "pod" && k.Serving && !k.Proven {
				return nil
			}
		}
		return errors.New("no worker is on trial")
	})
	return trying
}

// expectSurvivesBadConfig checks that bad kubelet config reaches one node at most, and that a condition names its source.
func expectSurvivesBadConfig(t *testing.T, f framework.Fleet) {
	f.ForbidDisruption(t)
	n := f.Workers[1]
	name := "kubelet-node-" + n.Name
	f.Sh(t, "echo 'allowedUnsafeSysctls: [net.core.somaxconn]' | "+framework.KubeletCommand("config apply -f - --node "+n.Name))
	f.ExpectFailure(t, "echo 'maxPod: 5' | bootlet kubelet config apply -f -", "maxPod")
	for config, reason := range map[string]string{
		"maxPods: [":                       "config.yaml",
		"maxPod: 5":                        "maxPod",
		"staticPodURL: http://example.com": "staticPodURL",
		"imageGCHighThresholdPercent: 200": "imageGCHighThresholdPercent",
	} {
		f.ExpectRolloutStalls(t, setConfig("kubelet-cluster", config), reason)
		f.WaitFor(t, "the condition", `kubectl get nodes `+
			`-o jsonpath='{range .items[*].status.conditions[?(@.type=="KubeletConfigOK")]}{.status} {.message}{"\n"}{end}' | `+
			`grep 'False.*kubelet-cluster.*`+reason+"'")
		f.ExpectKubeletStarts(t, "kubectl -n kube-system delete configmap kubelet-cluster", 0, 0, 0)
	}

	// No check can tell beforehand that this pod needs the node's override. A kubelet without it kills the pod.
	f.Sh(t, strings.Replace(framework.RunWebPod("tuned", n), `"nodeName"`,
		`"securityContext":{"sysctls":[{"name":"net.core.somaxconn","value":"999"}]},"nodeName"`, 1))
	f.Sh(t, "kubectl wait --for condition=Ready pod/tuned --timeout 4m")
	f.ExpectRolloutStalls(t, "kubectl -n kube-system delete configmap "+name, "killed pod default/tuned")
	f.WaitFor(t, "the condition", configCondition(n)+" | grep 'False.*"+name+"'")
	f.Sh(t, "kubectl delete pod tuned; "+framework.KubeletCommand("retry"))
	f.WaitFor(t, "the condition", configCondition(n)+" | grep ^True")
}

// TestGoodConfigSurvivesABadOneAndAReboot checks that a node boots with its last good kubelet config. It also shows that a
// single node does not wait for a drain.
func TestGoodConfigSurvivesABadOneAndAReboot(t *testing.T) {
	f := framework.FleetOf(framework.NewQuickCluster(t))
	f.Sh(t, `kubectl -n kube-system patch configmap bootlet-rollout -p '{"data":{"drain":"always"}}'`+
		"; echo 'maxPods: 80' | "+framework.KubeletCommand("config apply -f -"))
	f.ExpectRolloutStalls(t, setConfig("kubelet-cluster", "imageGCHighThresholdPercent: 200"), "imageGCHighThresholdPercent")
	f.PowerCycleOffline(t)
	f.WaitForStatus(t, "the pod", func(s framework.NodeStatus) bool { return s.Kubelet.Seat == "pod" && s.Kubelet.Proven })
	f.WaitForOutput(t, "the last good config", framework.GetMaxPods(f.Node), "80")
	f.WaitFor(t, "the condition", configCondition(f.Node)+" | grep 'False.*kubelet-cluster'")
	if k := f.Status(t).Kubelet; k.Fallbacks > 0 {
		t.Errorf("the bad config was tried again: %+v", k)
	}
}

// setConfig returns a script that writes a ConfigMap of kubelet config with plain kubectl.
func setConfig(name, config string) string {
	return fmt.Sprintf("kubectl -n kube-system create configmap %s --from-literal config.yaml='%s' --dry-run=client -o yaml | "+
		"kubectl apply -f -", name, config)
}

// configCondition returns a script that prints the status and message of the Node's KubeletConfigOK condition.
func configCondition(n *framework.Node) string {
	return "kubectl get node " + n.Name + ` -o jsonpath='{range .status.conditions[?(@.type=="KubeletConfigOK")]}{.status} {.message}{end}'`
}

// signalledAfter returns the body of a fake kubelet that runs the real one, and signals it after so many seconds.
func signalledAfter(seconds int, signal string) string {
	return fmt.Sprintf(`case "$*" in *--version) echo Kubernetes v%s; exit; esac
sh -c "sleep %d; kill -%s $$" >/dev/null 2>&1 &
exec $real "$@"`, lab.DefaultVersion(), seconds, signal)
}
