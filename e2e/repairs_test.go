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

// fillEtcd is a script that rewrites one ConfigMap until etcd refuses. It stops the agent first, as if that were too slow.
const fillEtcd = `systemctl stop bootlet
	for i in $(seq 200); do
		head -c 700000 /dev/urandom >/root/blob
		kubectl create configmap blob --from-file /root/blob --dry-run=client -o json |
			kubectl apply --server-side -f - >/root/error 2>&1 || break
	done
	grep 'database space exceeded' /root/error`

func TestEtcdAtItsQuota(t *testing.T) {
	n := framework.NewWatchedNode(t)
	n.Sh(t, "bootlet up --etcd-arg=--quota-backend-bytes=33554432")
	const write = "kubectl annotate --overwrite namespace default at=$(date +%N)"

	n.Subtest(t, "status fails while etcd takes no writes, and they come back unaided after a reboot", func(t *testing.T) {
		n.Sh(t, fillEtcd)
		n.ExpectFailure(t, "bootlet status", "NOSPACE")
		n.PowerCycleOffline(t)
		n.WaitFor(t, "a write", write)
		n.WaitHealthy(t)
	})

	n.Subtest(t, "live data gets a warning, and is defragmented once it is deleted", func(t *testing.T) {
		const size = "stat -c %s /var/lib/etcd/member/snap/db"
		n.Sh(t, `for i in $(seq 60); do
			[ $(`+size+`) -lt 26000000 ] || break
			head -c 700000 /dev/urandom >/root/blob; kubectl create configmap live-$i --from-file /root/blob
		done`)
		n.Sh(t, "bootlet status 2>&1 | grep 'of its quota'")
		n.WaitFor(t, "the metric", `curl -s 127.0.0.1:10270/metrics | grep -F 'bootlet_check{check="etcd-space",state="Warning"} 1'`)
		n.Sh(t, "kubectl get configmap -o name | grep live- | xargs kubectl delete; "+write)
		// The API server compacts every five minutes, to the revision of five minutes before.
		n.Sh(t, `kubectl -n kube-system exec etcd-$(hostname) -- etcdctl --cacert /etc/kubernetes/pki/etcd/ca.crt `+
			`--cert /etc/kubernetes/pki/etcd/peer.crt --key /etc/kubernetes/pki/etcd/peer.key compact --physical `+
			`$(kubectl get namespace default -o jsonpath={.metadata.resourceVersion}); systemctl restart bootlet`)
		n.WaitFor(t, "a smaller database", "[ $("+size+") -lt 10000000 ]")
		n.WaitFor(t, "no warning", "bootlet status >/root/status 2>&1 && ! grep quota /root/status")
	})
}
