//go:build e2e

package e2e

import "testing"

// setKubeletArg is a script that gives the kubelet DaemonSet one extra flag, in place of any others.
func setKubeletArg(flag string) string {
	return system + `patch ds kubelet --type json -p '[{"op":"add","path":"/spec/template/spec/containers/0/args","value":["` + flag + `"]}]'`
}

func TestKubeletThatCannotUseTheAPIYields(t *testing.T) {
	n := newCluster(t)
	n.keepContainers(t)
	old := n.status(t).Kubelet.Pod
	n.keepOutput(t, "cat /var/lib/bootlet/kubelet.json")
	n.sh(t, setKubeletArg("--kube-api-content-type=application/x-nothing"))
	n.await(t, "the trial to fail", "kubectl get events --field-selector reason=KubeletFailedTrial -o name | grep -q .")
	n.sh(t, system+"rollout undo ds/kubelet")
	n.awaitHealthy(t)
	n.expectOutput(t, system+"get pods -l k8s-app=kubelet -o name", "pod/"+old)
}
