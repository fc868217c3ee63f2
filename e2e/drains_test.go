//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/bootlet/bootlet/e2e/framework"
)

const (
	allowDeletion = " --delete-emptydir-data --delete-bare-pods"
	cordonedNodes = "kubectl get nodes --field-selector spec.unschedulable=true -o jsonpath='{.items[*].metadata.name}'"
)

// storedInEtcd returns a script that prints the keys and raw values below a prefix.
func storedInEtcd(prefix string) string {
	return `kubectl -n kube-system exec etcd-$(hostname) -- etcdctl --cacert /etc/kubernetes/pki/etcd/ca.crt \
		--cert /etc/kubernetes/pki/etcd/peer.crt --key /etc/kubernetes/pki/etcd/peer.key get --prefix ` + prefix
}

func TestDrainsAndOperationRecords(t *testing.T) {
	f := framework.FleetOf(framework.NewQuickClusterAt(t, "1.33.4"))
	worker := f.AddNode(t)
	f.Workers = []*framework.Node{worker}
	f.Apply(t, strings.Replace(framework.Fixture(t, "cache.yaml"), "hostname: NODE", "hostname: "+worker.Name, 1))
	f.Sh(t, framework.RunWebPod("bare", worker)+"; kubectl wait --for condition=Ready pod/bare --timeout 4m; "+
		"kubectl rollout status deploy/cache --timeout 4m")
	f.Sh(t, "kubectl exec deploy/cache -- touch /data/kept")
	f.WaitForRollout(t)
	const intact = "kubectl exec bare -- true; kubectl exec deploy/cache -- test -e /data/kept"
	refusal := []string{"default/bare", "default/cache-", "--delete-emptydir-data", "--delete-bare-pods"}

	f.Step(t, "every command refuses up front, and its plan says what the flags let it delete", func(t *testing.T) {
		f.ForbidChange(t, "kubectl -n kube-system get ds -o jsonpath='{.items[*].metadata.generation}'")
		for _, command := range []string{
			"upgrade 1.34.3", "kubelet upgrade 1.32.3", "node reboot " + worker.Name, "node remove --yes " + worker.Name,
		} {
			f.ExpectFailure(t, framework.OperationCommand(command), refusal...)
			t.Log(f.Sh(t, framework.OperationCommand(command)+allowDeletion+" --dry-run | tee /root/plan"))
			f.Sh(t, "grep 'nothing will replace default/bare' /root/plan; grep 'emptyDir data of default/cache-' /root/plan")
		}
		f.Sh(t, framework.OperationCommand("upgrade 1.34.3 --drain never --dry-run")+" >/root/plan; ! grep evicts /root/plan")
		f.Sh(t, intact)
	})

	f.Step(t, "a change from kubectl is refused before the cordon", func(t *testing.T) {
		f.Sh(t, "bootlet kubelet upgrade 1.32.3 --dry-run -o yaml"+allowDeletion+" | kubectl apply --server-side --force-conflicts -f -")
		f.ExpectFailure(t, framework.KubeletCommand("status --wait"), refusal...)
		f.ExpectOutput(t, cordonedNodes, "")
		f.Sh(t, intact)
	})

	f.Step(t, "a reboot waits for the rollout that is draining its node", func(t *testing.T) {
		f.Sh(t, "bootlet kubelet retry --no-wait"+allowDeletion)
		f.WaitFor(t, "the budget to block the drain", "bootlet kubelet status | grep 'Draining.*budget cache'")
		worker.Sh(t, "touch /run/same-boot")
		f.Sh(t, "bootlet node reboot --no-wait "+worker.Name+allowDeletion)
		f.WaitFor(t, "the reboot to wait", "bootlet operation status | grep 'waiting for the kubelet rollout'")
		worker.Sh(t, "test -e /run/same-boot")
		f.Sh(t, "kubectl delete pdb cache")
		framework.Eventually(t, "the reboot", func() error {
			if cordoned := f.Sh(t, cordonedNodes); strings.Contains(cordoned, " ") {
				t.Fatalf("two nodes are cordoned: %s", cordoned)
			}
			return f.Run(t, framework.GetOperationPhase+" | grep -x Succeeded").Err
		})
		worker.Sh(t, "test ! -e /run/same-boot")
		f.Sh(t, framework.KubeletCommand("status --wait"))
		f.WaitForVersions(t, "1.32.3", "1.32.3")
		f.WaitForOutput(t, "the cordons to go", cordonedNodes, "")
		f.Sh(t, "bootlet operation status | grep 'emptyDir data of default/cache-'; kubectl rollout status deploy/cache --timeout 4m")
	})

	f.Step(t, "the flags applied to that change only, and an upgrade that changes no setting saves no backup", func(t *testing.T) {
		f.ExpectFailure(t, framework.OperationCommand("upgrade 1.33.4"), "default/cache-")
		before := f.Sh(t, "kubectl get pods -l app=cache -o name")
		f.Sh(t, framework.OperationCommand("upgrade 1.33.4 --drain never"))
		f.WaitForVersions(t, "1.33.4", "1.33.4")
		f.ExpectOutput(t, "kubectl get pods -l app=cache -o name", before)
		f.Sh(t, "! ls /var/backups/bootlet/operation-*")
	})

	f.Step(t, "a Cluster file is stored only in a Secret, which is deleted with its Operation", func(t *testing.T) {
		const inline = "apiVersion: bootlet.io/v1alpha1\nkind: Operation\nmetadata: {name: x}\nspec: {upgrade: {config: {name: x}}}"
		f.ExpectFailure(t, "echo '"+inline+"' | kubectl create -f -", "configSecret")
		f.Sh(t, framework.Reconfigure("scheduler: {extraArgs: [--vmodule=hunter2=1]}")+" | grep -e '+ --vmodule=hunter2=1'")
		f.Sh(t, "pgrep -af kube-scheduler | grep -v pgrep | grep hunter2")
		for _, prefix := range []string{"/registry/bootlet.io/", "/registry/secrets/bootlet-operations/", "/registry/events/"} {
			f.Sh(t, storedInEtcd(prefix)+" >/root/stored; test -s /root/stored; ! grep -a hunter2 /root/stored")
		}
		f.Sh(t, "kubectl delete operations --all")
		f.WaitForOutput(t, "the Secrets to go", "kubectl -n bootlet-operations get secrets -o name", "")
	})

	f.Step(t, "a node whose runtime is down says so", func(t *testing.T) {
		worker.Sh(t, "systemctl stop containerd")
		const reported = `kubectl get nodes -o json | { grep -c runtimeDown || true; }`
		f.WaitForOutput(t, "its report", reported, "1")
		worker.Sh(t, "systemctl start containerd")
		f.WaitForOutput(t, "its next report", reported, "0")
		f.Sh(t, framework.OperationCommand("node remove --yes "+worker.Name)+allowDeletion)
	})
}
