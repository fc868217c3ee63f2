//go:build e2e

package e2e

import (
	"testing"

	"github.com/bootlet/bootlet/e2e/framework"
)

// TestRepairs damages what a one-node cluster depends on, in ways that leave every process running.
func TestRepairs(t *testing.T) {
	n := framework.NewQuickCluster(t)
	expectProblem := func(t *testing.T, pattern string) {
		t.Helper()
		n.WaitFor(t, "the problem", "! bootlet status >/root/status 2>&1 && grep -- '"+pattern+"' /root/status")
	}

	for _, object := range []struct{ name, shown string }{
		{"-n kube-system daemonset/bootlet-controller", "DaemonSet kube-system/bootlet-controller"},
		{"clusterrole/bootlet:rollouts", "ClusterRole bootlet:rollouts"},
		{"-n kube-system serviceaccount/bootlet-controller", "ServiceAccount kube-system/bootlet-controller"},
		{"crd/operations.bootlet.io", "CustomResourceDefinition operations.bootlet.io"},
		{"-n kube-system secret/bootlet-cluster", "Secret kube-system/bootlet-cluster"},
		{"-n kube-system daemonset/kube-proxy", "DaemonSet kube-system/kube-proxy"},
	} {
		n.Subtest(t, "recover makes a deleted "+object.shown+" again, and stops nothing", func(t *testing.T) {
			n.ForbidAPIOutage(t)
			n.ForbidRestarts(t, "bootlet-controller", "kube-proxy")
			n.Sh(t, "kubectl delete "+object.name)
			n.ExpectFailure(t, "bootlet status", object.shown, "bootlet recover")
			t.Log(n.Sh(t, "bootlet recover --yes"))
			n.WaitHealthy(t)
		})
	}
	n.Subtest(t, "the repaired cluster can be changed", func(t *testing.T) {
		n.Sh(t, framework.Reconfigure("scheduler: {extraArgs: [--v=1]}"))
	})

	n.Subtest(t, "a LimitRange that starves a new API server is named", func(t *testing.T) {
		n.ForbidAPIOutage(t)
		n.Apply(t, `{"apiVersion":"v1","kind":"LimitRange","metadata":{"name":"small","namespace":"kube-system"},`+
			`"spec":{"limits":[{"type":"Container","default":{"memory":"64Mi"}}]}}`)
		n.Sh(t, framework.AddFlag(apiServer, "--v=1"))
		expectProblem(t, "a LimitRange has set its limits to memory=64Mi")
		n.Sh(t, "kubectl -n kube-system delete limitrange small; kubectl -n kube-system rollout undo ds/kube-apiserver")
		n.WaitHealthy(t)
	})

	n.Subtest(t, "the only control-plane Node is deleted, and gets its role back", func(t *testing.T) {
		n.Sh(t, "kubectl delete node $(hostname); systemctl restart kubelet")
		n.WaitFor(t, "the role", "kubectl get node $(hostname) | grep control-plane")
		n.WaitHealthy(t)
		n.StartWeb(t)
	})
}
