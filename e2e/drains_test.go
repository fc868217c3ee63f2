//go:build e2e

package e2e

import (
	"strings"
	"testing"
)

const (
	allowDeletion = " --delete-emptydir-data --delete-bare-pods"
	cordonedNodes = "kubectl get nodes --field-selector spec.unschedulable=true -o jsonpath='{.items[*].metadata.name}'"
)

// storedInEtcd is a script that prints the keys and raw values below a prefix.
func storedInEtcd(prefix string) string {
	return system + `exec etcd-$(hostname) -- etcdctl --cacert /etc/kubernetes/pki/etcd/ca.crt \
		--cert /etc/kubernetes/pki/etcd/peer.crt --key /etc/kubernetes/pki/etcd/peer.key get --prefix ` + prefix
}

func TestDrainsAndOperationRecords(t *testing.T) {
	f := fleet{node: newClusterAt(t, "1.33.4")}
	worker := f.add(t)
	f.workers = []*node{worker}
	f.apply(t, strings.Replace(fixture(t, "cache.yaml"), "hostname: NODE", "hostname: "+worker.Name, 1))
	f.sh(t, on("bare", worker)+"; kubectl wait --for condition=Ready pod/bare --timeout 4m; kubectl rollout status deploy/cache --timeout 4m")
	f.sh(t, "kubectl exec deploy/cache -- touch /data/kept")
	f.settle(t)
	const intact = "kubectl exec bare -- true; kubectl exec deploy/cache -- test -e /data/kept"
	refusal := []string{"default/bare", "default/cache-", "--delete-emptydir-data", "--delete-bare-pods"}

	f.step(t, "every command refuses up front, and its plan says what the flags let it delete", func(t *testing.T) {
		f.keepOutput(t, system+"get ds -o jsonpath='{.items[*].metadata.generation}'")
		for _, command := range []string{"upgrade 1.34.3", "kubelet upgrade 1.32.3", "node reboot " + worker.Name, "node remove --yes " + worker.Name} {
			f.expectFailure(t, operate(command), refusal...)
			t.Log(f.sh(t, operate(command)+allowDeletion+" --dry-run | tee /root/plan"))
			f.sh(t, "grep 'nothing will replace default/bare' /root/plan; grep 'emptyDir data of default/cache-' /root/plan")
		}
		f.sh(t, operate("upgrade 1.34.3 --drain never --dry-run")+" >/root/plan; ! grep evicts /root/plan")
		f.sh(t, intact)
	})

	f.step(t, "a change from kubectl is refused before the cordon", func(t *testing.T) {
		f.sh(t, "bootlet kubelet upgrade 1.32.3 --dry-run -o yaml"+allowDeletion+" | kubectl apply --server-side --force-conflicts -f -")
		f.expectFailure(t, kubelet("status --wait"), refusal...)
		f.expectOutput(t, cordonedNodes, "")
		f.sh(t, intact)
	})

	f.step(t, "a reboot waits for the rollout that has its node out", func(t *testing.T) {
		f.sh(t, "bootlet kubelet retry --no-wait"+allowDeletion)
		f.await(t, "the budget to hold the drain up", "bootlet kubelet status | grep 'Draining.*budget cache'")
		worker.sh(t, "touch /run/same-boot")
		f.sh(t, "bootlet node reboot --no-wait "+worker.Name+allowDeletion)
		f.await(t, "the reboot to wait", "bootlet operation status | grep 'waiting for the kubelet rollout'")
		worker.sh(t, "test -e /run/same-boot")
		f.sh(t, "kubectl delete pdb cache")
		eventually(t, "the reboot", func() error {
			if cordoned := f.sh(t, cordonedNodes); strings.Contains(cordoned, " ") {
				t.Fatalf("two nodes are out: %s", cordoned)
			}
			return f.run(t, operationPhase+" | grep -x Succeeded").err
		})
		worker.sh(t, "test ! -e /run/same-boot")
		f.sh(t, kubelet("status --wait"))
		f.expectVersions(t, "1.32.3", "1.32.3")
		f.awaitOutput(t, "the cordons to go", cordonedNodes, "")
		f.sh(t, "bootlet operation status | grep 'emptyDir data of default/cache-'; kubectl rollout status deploy/cache --timeout 4m")
	})

	f.step(t, "the flags held for that change alone, and an upgrade that changes no setting saves no backup", func(t *testing.T) {
		f.expectFailure(t, operate("upgrade 1.33.4"), "default/cache-")
		before := f.sh(t, "kubectl get pods -l app=cache -o name")
		f.sh(t, operate("upgrade 1.33.4 --drain never"))
		f.expectVersions(t, "1.33.4", "1.33.4")
		f.expectOutput(t, "kubectl get pods -l app=cache -o name", before)
		f.sh(t, "! ls /var/backups/bootlet/operation-*")
	})

	f.step(t, "a Cluster file is stored only in a Secret, which goes with its Operation", func(t *testing.T) {
		const inline = "apiVersion: bootlet.io/v1alpha1\nkind: Operation\nmetadata: {name: x}\nspec: {upgrade: {config: {name: x}}}"
		f.expectFailure(t, "echo '"+inline+"' | kubectl create -f -", "configSecret")
		f.sh(t, reconfigure("scheduler: {extraArgs: [--vmodule=hunter2=1]}")+" | grep -e '+ --vmodule=hunter2=1'")
		f.sh(t, "pgrep -af kube-scheduler | grep -v pgrep | grep hunter2")
		for _, prefix := range []string{"/registry/bootlet.io/", "/registry/secrets/bootlet-operations/", "/registry/events/"} {
			f.sh(t, storedInEtcd(prefix)+" >/root/stored; test -s /root/stored; ! grep -a hunter2 /root/stored")
		}
		f.sh(t, "kubectl delete operations --all")
		f.awaitOutput(t, "the Secrets to go", "kubectl -n bootlet-operations get secrets -o name", "")
	})

	f.step(t, "a node whose runtime is down says so", func(t *testing.T) {
		worker.sh(t, "systemctl stop containerd")
		const reported = `kubectl get nodes -o json | { grep -c runtimeDown || true; }`
		f.awaitOutput(t, "its report", reported, "1")
		worker.sh(t, "systemctl start containerd")
		f.awaitOutput(t, "its next report", reported, "0")
		f.sh(t, operate("node remove --yes "+worker.Name)+allowDeletion)
	})
}
