//go:build e2e

package e2e

import (
	"testing"

	"github.com/bootlet/bootlet/hack/lab"
)

const (
	undoKubelet = system + "rollout undo ds/kubelet"
	poolLabel   = "node-restriction.kubernetes.io/bootlet-pool"
)

// rollKubelets is the main story of rollouts, on a cluster that another scenario has made.
func rollKubelets(t *testing.T, f fleet) {
	f.sh(t, system+"rollout status ds/kube-proxy --timeout 4m")
	f.settle(t)
	f.step(t, "a patch release rolls out and back, with one handover on each node and no restart", func(t *testing.T) {
		f.keepNodes(t)
		// The worker with no release site goes first, so the control plane has to fetch a kubelet that it does not run.
		offline := f.workers[0].Name
		f.sh(t, "kubectl label node "+offline+" "+poolLabel+"=offline")
		f.expectHandovers(t, kubelet("upgrade 1.34.0 --pool offline"), 0, 1, 0)
		clustersPod := system + "get pods -l k8s-app=kubelet --field-selector spec.nodeName=" + offline +
			` -o jsonpath='{.items[*].status.conditions[?(@.type=="Ready")].status}'`
		f.awaitOutput(t, "the cluster's pod to leave the pool", clustersPod, "")
		f.expectHandovers(t, kubelet("upgrade 1.34.0"), 1, 0, 1)
		f.sh(t, "kubectl label node "+offline+" "+poolLabel+"-; "+system+"delete ds kubelet-pool-offline")
		f.awaitOutput(t, "the cluster's pod to return", clustersPod, "True")
		f.settle(t)
		f.expectVersions(t, "1.34.0", "1.34.0", "1.34.0")
		f.expectHandovers(t, kubelet("upgrade 1.34.3"), 1, 1, 1)
		f.expectVersions(t, "1.34.3", "1.34.3", "1.34.3")
	})

	f.step(t, "a kubelet that exits at its start reaches one node, which goes back by itself", func(t *testing.T) {
		f.keepNodes(t)
		f.stall(t, setKubeletArg("--image-gc-high-threshold=200"), "imageGCHighThresholdPercent")
		f.expectFailure(t, kubelet("retry"), "imageGCHighThresholdPercent")
		f.awaitKubelets(t)
		f.expectHandovers(t, kubelet("rollback"), 0, 0, 0)
	})

	f.step(t, "config at each level reaches just the nodes that it changes", func(t *testing.T) {
		f.keepNodes(t)
		pooled, other := f.workers[0], f.workers[1]
		f.sh(t, "kubectl label node "+pooled.Name+" "+poolLabel+"=edge")
		f.write(t, "/root/pool.yaml", "\ufeffapiVersion: kubelet.config.k8s.io/v1beta1\r\nkind: KubeletConfiguration\r\nmaxPods: 70\r\n", 0o644)
		f.sh(t, "bootlet kubelet config diff -f /root/pool.yaml --pool edge >/root/diff; grep "+pooled.Name+" /root/diff; grep maxPods /root/diff")
		f.expectHandovers(t, kubelet("config apply -f /root/pool.yaml --pool edge"), 0, 1, 0)
		f.expectHandovers(t, "echo 'maxPods: 80' | "+kubelet("config apply -f -"), 1, 0, 1)
		f.expectHandovers(t, "echo 'maxPods: 60' | "+kubelet("config apply -f - --node "+other.Name), 0, 0, 1)
		f.expectOutput(t, maxPodsOf(f.node)+"; "+maxPodsOf(pooled)+"; "+maxPodsOf(other), "80\n70\n60")
		f.sh(t, "bootlet kubelet config show "+pooled.Name+" | tee /dev/stderr | grep -E 'maxPods +70 +kubelet-pool-edge'")
		f.expectHandovers(t, kubelet("config delete --node "+other.Name), 0, 0, 1)
		f.expectOutput(t, maxPodsOf(other), "80")
	})
}

func TestKubeletRollouts(t *testing.T) {
	f := newFleet(t)
	first, second := f.workers[0], f.workers[1]
	f.settle(t)

	f.step(t, "a dry run gives a manifest, and a kubelet out of skew is refused however it comes", func(t *testing.T) {
		f.expectHandovers(t, "bootlet kubelet upgrade 1.34.0 --dry-run -o yaml | kubectl apply --dry-run=server -f -", 0, 0, 0)
		f.expectFailure(t, "bootlet kubelet upgrade 1.35.0", "1.35.0", "1.34.3")
		f.expectFailure(t, "bootlet kubelet upgrade 1.30.9", "1.30.9", "1.34.3")
		f.keepOutput(t, "echo "+seated)
		f.stall(t, f.fakeKubelet(t, "1.35.0", "echo Kubernetes v1.35.0"), "1.35.0 is newer than the API server 1.34.3")
		f.expectHandovers(t, undoKubelet, 0, 0, 0)
	})

	f.step(t, "images roll out with plain kubectl, also one that bootlet has built", func(t *testing.T) {
		f.keepNodes(t)
		const rolledOut = "; " + system + "rollout status ds/kubelet --timeout 4m"
		for _, n := range f.all() {
			n.sh(t, "bootlet image build 1.34.0 --file /root/kubelet.tar; ctr -n k8s.io images import /root/kubelet.tar")
			n.expectOutput(t, "sha256sum /root/kubelet.tar", f.sh(t, "sha256sum /root/kubelet.tar"))
		}
		f.sh(t, system+"set image ds/kubelet kubelet=localhost/kubelet:v1.34.0"+rolledOut)
		f.expectVersions(t, "1.34.0", "1.34.0", "1.34.0")
		f.sh(t, system+`patch ds kubelet -p '{"spec":{"updateStrategy":{"rollingUpdate":{"maxSurge":2}}}}'`)
		f.expectHandovers(t, system+"set image ds/kubelet kubelet="+lab.KubeletImage("1.34.3")+rolledOut, 1, 1, 1)
		f.expectVersions(t, "1.34.3", "1.34.3", "1.34.3")
		f.sh(t, system+`patch ds kubelet -p '{"spec":{"updateStrategy":{"rollingUpdate":{"maxSurge":1}}}}'`)
		f.expectHandovers(t, system+"rollout restart ds/kubelet"+rolledOut, 1, 1, 1)
	})

	f.step(t, "a purged version leaves every store, and does not come back", func(t *testing.T) {
		f.expectFailure(t, "bootlet kubelet purge 1.34.3", "1.34.3")
		f.sh(t, "bootlet kubelet purge 1.34.0")
		for _, n := range f.all() {
			n.awaitOutput(t, "the binary to go", "ls /var/lib/bootlet/store /opt/bootlet/spare/store | grep -c '^[0-9a-f]\\{64\\}$'", "2")
		}
		f.expectFailure(t, "bootlet kubelet upgrade 1.34.0", "purged")
		f.sh(t, "bootlet kubelet purge 1.34.0 --undo")
	})

	f.step(t, "a paused rollout waits, and a change of minor drains each node within its budgets", func(t *testing.T) {
		f.sh(t, "bootlet kubelet pause; bootlet kubelet upgrade 1.33.4 --drain never --no-wait")
		f.await(t, "a node to wait", "bootlet kubelet status | grep resumed")
		f.expectVersions(t, "1.34.3", "1.34.3", "1.34.3")
		f.sh(t, "bootlet kubelet resume")
		f.expectVersions(t, "1.33.4", "1.33.4", "1.33.4")
		f.settle(t)

		f.apply(t, fixture(t, "spread.yaml"))
		f.sh(t, "kubectl rollout status deploy/spread --timeout 4m; kubectl cordon "+f.Name)
		f.expectFailure(t, kubelet("upgrade 1.34.3 --drain auto --drain-timeout 8s"), "default/spread-", "unbroken")
		const cordoned = "kubectl get nodes --field-selector spec.unschedulable=true -o jsonpath='{.items[*].metadata.name}'"
		f.awaitOutput(t, "only the user's cordon to stay", cordoned, f.Name)

		before := f.sh(t, "kubectl get pods -l app=spread -o name")
		f.sh(t, `kubectl patch pdb unbroken -p '{"spec":{"maxUnavailable":1}}'; `+system+`patch configmap bootlet-rollout -p '{"data":{"drainTimeout":"3m"}}'`)
		f.sh(t, kubelet("retry"))
		f.expectVersions(t, "1.34.3", "1.34.3", "1.34.3")
		f.sh(t, "! kubectl get pods -o name | grep -Fx '"+before+"'")
		f.awaitOutput(t, "only the user's cordon to stay", cordoned, f.Name)
		f.sh(t, "kubectl uncordon "+f.Name+"; kubectl delete deploy spread")
	})

	f.step(t, "a pool holds its own version, where its hosts allow the source", func(t *testing.T) {
		f.sh(t, "kubectl label node "+first.Name+" "+poolLabel+"=edge")
		first.write(t, "/etc/bootlet/kubelet-sources.yaml", "images: [registry.example.com/kubelet]\n", 0o644)
		f.expectFailure(t, kubelet("upgrade 1.34.0 --pool edge"), "kubelet-sources.yaml")
		first.sh(t, "rm /etc/bootlet/kubelet-sources.yaml")
		f.sh(t, kubelet("retry"))
		f.expectVersions(t, "1.34.3", "1.34.0", "1.34.3")
		f.awaitOutput(t, "the cluster's pod to leave it", system+"get pods -l k8s-app=kubelet -o name --field-selector spec.nodeName="+first.Name, "")
		f.sh(t, system+"delete ds kubelet-pool-edge")
		f.expectVersions(t, "1.34.3", "1.34.3", "1.34.3")
		f.settle(t)
	})

	f.step(t, "a dead node holds nobody up, and catches up when it returns", func(t *testing.T) {
		second.cut(t)
		f.await(t, "the node to be missed", "kubectl get node "+second.Name+" | grep NotReady")
		f.sh(t, kubelet("upgrade 1.34.0")+" | grep "+second.Name)
		second.boot(t)
		f.expectVersions(t, "1.34.0", "1.34.0", "1.34.0")
		f.settle(t)
	})
}
