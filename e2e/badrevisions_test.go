//go:build e2e

package e2e

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/bootlet/bootlet/hack/lab"
)

func TestBadRevisions(t *testing.T) {
	f := newFleet(t)
	f.sh(t, on("a", f.node)+"\n"+on("b", f.workers[0])+"\n"+on("c", f.workers[1]))
	f.awaitTraffic(t, "a", "b", "c")
	f.settle(t)
	version := lab.DefaultVersion()

	for _, bad := range []struct{ name, script, fake, reason string }{
		{name: "a file that is no kubelet", fake: "echo hello", reason: "no kubelet"},
		{name: "an unknown flag", script: setKubeletArg("--no-such-flag"), reason: "unknown flag"},
		{name: "a missing image", script: system + "set image ds/kubelet kubelet=registry.lab.test/none:1", reason: "registry.lab.test/none"},
		{name: "a wrong checksum", script: system + "set env ds/kubelet KUBELET_VERSION=1.34.0 KUBELET_SHA256_AMD64=" + strings.Repeat("a", 64), reason: "SHA-256"},
		{name: "one that exits after some seconds", fake: signalledAfter(3, "KILL"), reason: "exited"},
		{name: "one that hangs", fake: signalledAfter(3, "STOP"), reason: "/healthz"},
		{name: "one that cannot use the API", script: setKubeletArg("--kube-api-content-type=application/x-nothing"), reason: "Lease"},
		{name: "one that cannot start pods", script: setKubeletArg("--pod-max-pids=1"), reason: "could not start a pod"},
		{name: "one that would kill pods", script: setKubeletArg("--max-pods=1"), reason: "would kill pods"},
	} {
		f.step(t, bad.name, func(t *testing.T) {
			f.keepNodes(t)
			if bad.fake != "" {
				bad.script = f.fakeKubelet(t, version, bad.fake)
			}
			f.stall(t, bad.script, bad.reason)
			f.sh(t, "kubectl logs a; kubectl logs b; kubectl logs c")
			f.expectHandovers(t, undoKubelet, 0, 0, 0)
		})
	}

	f.step(t, "a second edit during a stall", func(t *testing.T) {
		f.keepNodes(t)
		f.stall(t, setKubeletArg("--image-gc-high-threshold=200"), "imageGCHighThresholdPercent")
		f.stall(t, setKubeletArg("--oom-score-adj=5000"), "oomScoreAdj")
		f.expectHandovers(t, setKubeletArg("--v=1")+"; "+system+"rollout status ds/kubelet --timeout 4m", 1, 1, 1)
	})

	f.step(t, "bad config costs no node, and says which source is wrong", func(t *testing.T) { survivesBadConfig(t, f) })

	f.step(t, "the CPU manager's policy changes, and changes back in a fallback", func(t *testing.T) {
		n := f.workers[0]
		const static, policy = "cpuManagerPolicy: static\nreservedSystemCPUs: \"0\"\n", `grep -o '"policyName":"[a-z]*"' /var/lib/kubelet/cpu_manager_state`
		f.sh(t, "echo '"+static+"' | bootlet kubelet config diff -f - --node "+n.Name+" | grep -i drain")
		f.sh(t, "echo '"+static+"' | "+kubelet("config apply -f - --delete-bare-pods --node "+n.Name))
		n.expectOutput(t, policy, `"policyName":"static"`)
		f.expectFailure(t, "kubectl get pod b", "not found")
		f.sh(t, setConfig("kubelet-node-"+n.Name, "cpuManagerPolicy: none"))
		n.awaitOutput(t, "the trial", policy, `"policyName":"none"`)
		n.sh(t, "kill -9 "+seated)
		n.awaitOutput(t, "the fallback", kubeletAnswers+" >/dev/null && "+policy, `"policyName":"static"`)
		f.sh(t, kubelet("config delete --node "+n.Name))
	})

	f.step(t, "a power cut, and the loss of the controller, in mid-trial", func(t *testing.T) {
		onTrial := func() (trying *node) {
			eventually(t, "a worker's trial", func() error {
				for _, trying = range f.workers {
					if k := trying.status(t).Kubelet; k.Seat == "pod" && !k.Proven {
						return nil
					}
				}
				return errors.New("no worker is on trial")
			})
			return trying
		}
		f.sh(t, setConfig("kubelet-cluster", "maxPods: 90"))
		n := onTrial()
		n.cut(t)
		n.boot(t)
		onTrial()
		f.sh(t, system+"delete pod -l k8s-app=bootlet-controller --grace-period 0 --force")
		for _, n := range f.all() {
			f.awaitOutput(t, "the new config", maxPodsOf(n), "90")
		}
		f.settle(t)
	})

	f.step(t, "one that fails only after its trial stops the rollout, and each node that it reached falls back", func(t *testing.T) {
		since := f.countHandovers(t)
		f.sh(t, f.fakeKubelet(t, version, signalledAfter(13, "KILL")))
		f.await(t, "the reason", "! bootlet kubelet status >/root/status 2>&1 && grep 'soon after its trial' /root/status")
		for i, n := range f.all() {
			if since()[i] > 0 {
				n.await(t, "a kubelet that lasts", "[ $(ps -o etimes= -p "+seated+") -gt 20 ]")
			}
		}
		if counts := since(); !slices.Contains(counts, 0) {
			t.Errorf("it reached every node: %v", counts)
		}
		f.sh(t, kubelet("rollback"))
		f.settle(t)
	})
}

func survivesBadConfig(t *testing.T, f fleet) {
	f.keepNodes(t)
	n := f.workers[1]
	name := "kubelet-node-" + n.Name
	f.sh(t, "echo 'allowedUnsafeSysctls: [net.core.somaxconn]' | "+kubelet("config apply -f - --node "+n.Name))
	f.expectFailure(t, "echo 'maxPod: 5' | bootlet kubelet config apply -f -", "maxPod")
	for config, reason := range map[string]string{
		"maxPods: [":                       "config.yaml",
		"maxPod: 5":                        "maxPod",
		"staticPodURL: http://example.com": "staticPodURL",
		"imageGCHighThresholdPercent: 200": "imageGCHighThresholdPercent",
	} {
		f.stall(t, setConfig("kubelet-cluster", config), reason)
		f.await(t, "the condition", `kubectl get nodes -o jsonpath='{range .items[*].status.conditions[?(@.type=="KubeletConfigOK")]}{.status} {.message}{"\n"}{end}' | grep 'False.*kubelet-cluster.*`+reason+"'")
		f.expectHandovers(t, system+"delete configmap kubelet-cluster", 0, 0, 0)
	}

	// Nothing shows beforehand that a pod needs this override. A kubelet without it kills that pod.
	f.sh(t, strings.Replace(on("tuned", n), `"nodeName"`, `"securityContext":{"sysctls":[{"name":"net.core.somaxconn","value":"999"}]},"nodeName"`, 1))
	f.sh(t, "kubectl wait --for condition=Ready pod/tuned --timeout 4m")
	f.stall(t, system+"delete configmap "+name, "killed pod default/tuned")
	f.await(t, "the condition", configCondition(n)+" | grep 'False.*"+name+"'")
	f.sh(t, "kubectl delete pod tuned; "+kubelet("retry"))
	f.await(t, "the condition", configCondition(n)+" | grep ^True")
}

// TestGoodConfigOutlivesABadOneAndAReboot also shows that a single node is not left waiting for a drain.
func TestGoodConfigOutlivesABadOneAndAReboot(t *testing.T) {
	f := fleet{node: newQuickCluster(t)}
	f.sh(t, system+`patch configmap bootlet-rollout -p '{"data":{"drain":"always"}}'`+"; echo 'maxPods: 80' | "+kubelet("config apply -f -"))
	f.stall(t, setConfig("kubelet-cluster", "imageGCHighThresholdPercent: 200"), "imageGCHighThresholdPercent")
	f.powerCut(t)
	f.awaitStatus(t, "the pod", func(s nodeStatus) bool { return s.Kubelet.Seat == "pod" && s.Kubelet.Proven })
	f.awaitOutput(t, "the last good config", maxPodsOf(f.node), "80")
	f.await(t, "the condition", configCondition(f.node)+" | grep 'False.*kubelet-cluster'")
	if k := f.status(t).Kubelet; k.Fallbacks > 0 {
		t.Errorf("the bad config was tried again: %+v", k)
	}
}
