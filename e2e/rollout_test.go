//go:build e2e

package e2e

import (
	"testing"

	"github.com/bootlet/bootlet/e2e/framework"
	"github.com/bootlet/bootlet/hack/lab"
)

// rollKubelets runs the main rollout subtests on a cluster that another scenario has made.
func rollKubelets(t *testing.T, f framework.Fleet) {
	f.Sh(t, "kubectl -n kube-system rollout status ds/kube-proxy --timeout 4m")
	f.WaitForRollout(t)
	f.Step(t, "a patch release rolls out and back, with one kubelet start on each node and no container restart", func(t *testing.T) {
		f.ForbidDisruption(t)
		// The worker that cannot reach the release site goes first, so the control plane has to fetch a kubelet that it does not run.
		offline := f.Workers[0].Name
		f.Sh(t, "kubectl label node "+offline+" "+framework.PoolLabel+"=offline")
		f.ExpectKubeletStarts(t, framework.KubeletCommand("upgrade 1.34.0 --pool offline"), 0, 1, 0)
		clustersPod := "kubectl -n kube-system get pods -l k8s-app=kubelet --field-selector spec.nodeName=" + offline +
			` -o jsonpath='{.items[*].status.conditions[?(@.type=="Ready")].status}'`
		f.WaitForOutput(t, "the cluster's pod to leave the pool", clustersPod, "")
		f.ExpectKubeletStarts(t, framework.KubeletCommand("upgrade 1.34.0"), 1, 0, 1)
		f.Sh(t, "kubectl label node "+offline+" "+framework.PoolLabel+"-; kubectl -n kube-system delete ds kubelet-pool-offline")
		f.WaitForOutput(t, "the cluster's pod to return", clustersPod, "True")
		f.WaitForRollout(t)
		f.WaitForVersions(t, "1.34.0", "1.34.0", "1.34.0")
		f.ExpectKubeletStarts(t, framework.KubeletCommand("upgrade 1.34.3"), 1, 1, 1)
		f.WaitForVersions(t, "1.34.3", "1.34.3", "1.34.3")
	})

	f.Step(t, "a kubelet that exits at its start reaches one node, which rolls back by itself", func(t *testing.T) {
		f.ForbidDisruption(t)
		f.ExpectRolloutStalls(t, framework.SetKubeletArg("--image-gc-high-threshold=200"), "imageGCHighThresholdPercent")
		f.ExpectFailure(t, framework.KubeletCommand("retry"), "imageGCHighThresholdPercent")
		f.WaitForKubelets(t)
		f.ExpectKubeletStarts(t, framework.KubeletCommand("rollback"), 0, 0, 0)
	})

	f.Step(t, "so does a kubelet that runs, and whose pods resolve no name", func(t *testing.T) {
		f.ExpectRolloutStalls(t, configChange("clusterDomain: cluster.lcoal").script, "pod-dns fails")
		f.Sh(t, framework.KubeletCommand("config delete"))
	})
}

// TestKubeletConfigLevels checks that a config for the cluster, a pool or a node restarts only the kubelets that it changes.
func TestKubeletConfigLevels(t *testing.T) {
	f := framework.NewFleet(t)
	f.Sh(t, "kubectl -n kube-system rollout status ds/kube-proxy --timeout 4m")
	f.WaitForRollout(t)
	f.Step(t, "config at each level reaches just the nodes that it changes", func(t *testing.T) {
		f.ForbidDisruption(t)
		pooled, other := f.Workers[0], f.Workers[1]
		f.Sh(t, "kubectl label node "+pooled.Name+" "+framework.PoolLabel+"=edge")
		f.Write(t, "/root/pool.yaml", "\ufeffapiVersion: kubelet.config.k8s.io/v1beta1\r\nkind: KubeletConfiguration\r\nmaxPods: 70\r\n", 0o644)
		f.Sh(t, "bootlet kubelet config diff -f /root/pool.yaml --pool edge >/root/diff; "+
			"grep "+pooled.Name+" /root/diff; grep maxPods /root/diff")
		f.ExpectKubeletStarts(t, framework.KubeletCommand("config apply -f /root/pool.yaml --pool edge"), 0, 1, 0)
		f.ExpectKubeletStarts(t, "echo 'maxPods: 80' | "+framework.KubeletCommand("config apply -f -"), 1, 0, 1)
		f.ExpectKubeletStarts(t, "echo 'maxPods: 60' | "+framework.KubeletCommand("config apply -f - --node "+other.Name), 0, 0, 1)
		f.ExpectOutput(t, framework.GetMaxPods(f.Node)+"; "+framework.GetMaxPods(pooled)+"; "+framework.GetMaxPods(other), "80\n70\n60")
		f.Sh(t, "bootlet kubelet config show "+pooled.Name+" | tee /dev/stderr | grep -E 'maxPods +70 +kubelet-pool-edge'")
		f.ExpectKubeletStarts(t, framework.KubeletCommand("config delete --node "+other.Name), 0, 0, 1)
		f.ExpectOutput(t, framework.GetMaxPods(other), "80")
	})
}

func TestKubeletRollouts(t *testing.T) {
	f := framework.NewFleet(t)
	first, second := f.Workers[0], f.Workers[1]
	f.WaitForRollout(t)

	f.Step(t, "a dry run gives a manifest, and a kubelet out of skew is refused from the CLI and from kubectl", func(t *testing.T) {
		f.ExpectKubeletStarts(t, "bootlet kubelet upgrade 1.34.0 --dry-run -o yaml | kubectl apply --dry-run=server -f -", 0, 0, 0)
		f.ExpectFailure(t, "bootlet kubelet upgrade 1.35.0", "1.35.0", "1.34.3")
		f.ExpectFailure(t, "bootlet kubelet upgrade 1.30.9", "1.30.9", "1.34.3")
		f.ForbidChange(t, "echo "+framework.KubeletPID)
		f.ExpectRolloutStalls(t, f.StoreFakeKubelet(t, "1.35.0", "echo Kubernetes v1.35.0"), "1.35.0 is newer than the API server 1.34.3")
		f.ExpectKubeletStarts(t, framework.UndoKubelet, 0, 0, 0)
	})

	f.Step(t, "images roll out with plain kubectl, also one that bootlet has built", func(t *testing.T) {
		f.ForbidDisruption(t)
		const rolledOut = "; kubectl -n kube-system rollout status ds/kubelet --timeout 4m"
		for _, n := range f.All() {
			n.Sh(t, "bootlet image build 1.34.0 --file /root/kubelet.tar; ctr -n k8s.io images import /root/kubelet.tar")
			n.ExpectOutput(t, "sha256sum /root/kubelet.tar", f.Sh(t, "sha256sum /root/kubelet.tar"))
		}
		f.Sh(t, "kubectl -n kube-system set image ds/kubelet kubelet=localhost/kubelet:v1.34.0"+rolledOut)
		f.WaitForVersions(t, "1.34.0", "1.34.0", "1.34.0")
		f.Sh(t, `kubectl -n kube-system patch ds kubelet -p '{"spec":{"updateStrategy":{"rollingUpdate":{"maxSurge":2}}}}'`)
		f.ExpectKubeletStarts(t, "kubectl -n kube-system set image ds/kubelet kubelet="+lab.KubeletImage("1.34.3")+rolledOut, 1, 1, 1)
		f.WaitForVersions(t, "1.34.3", "1.34.3", "1.34.3")
		f.Sh(t, `kubectl -n kube-system patch ds kubelet -p '{"spec":{"updateStrategy":{"rollingUpdate":{"maxSurge":1}}}}'`)
		f.ExpectKubeletStarts(t, "kubectl -n kube-system rollout restart ds/kubelet"+rolledOut, 1, 1, 1)
	})

	f.Step(t, "a purged version leaves every store, and does not come back", func(t *testing.T) {
		f.ExpectFailure(t, "bootlet kubelet purge 1.34.3", "1.34.3")
		f.Sh(t, "bootlet kubelet purge 1.34.0")
		for _, n := range f.All() {
			n.WaitForOutput(t, "the binary to go", "ls /var/lib/bootlet/store /opt/bootlet/spare/store | grep -c '^[0-9a-f]\\{64\\}$'", "2")
		}
		f.ExpectFailure(t, "bootlet kubelet upgrade 1.34.0", "purged")
		f.Sh(t, "bootlet kubelet purge 1.34.0 --undo")
	})

	f.Step(t, "a paused rollout waits, and a change of minor drains each node within its budgets", func(t *testing.T) {
		f.Sh(t, "bootlet kubelet pause; bootlet kubelet upgrade 1.33.4 --drain never --no-wait")
		f.WaitFor(t, "a node to wait", "bootlet kubelet status | grep resumed")
		f.WaitForVersions(t, "1.34.3", "1.34.3", "1.34.3")
		f.Sh(t, "bootlet kubelet resume")
		f.WaitForVersions(t, "1.33.4", "1.33.4", "1.33.4")
		f.WaitForRollout(t)

		f.Apply(t, framework.Fixture(t, "spread.yaml"))
		f.Sh(t, "kubectl rollout status deploy/spread --timeout 4m; kubectl cordon "+f.Name)
		f.ExpectFailure(t, framework.KubeletCommand("upgrade 1.34.3 --drain auto --drain-timeout 8s"), "default/spread-", "unbroken")
		const cordoned = "kubectl get nodes --field-selector spec.unschedulable=true -o jsonpath='{.items[*].metadata.name}'"
		f.WaitForOutput(t, "only the user's cordon to stay", cordoned, f.Name)

		before := f.Sh(t, "kubectl get pods -l app=spread -o name")
		f.Sh(t, `kubectl patch pdb unbroken -p '{"spec":{"maxUnavailable":1}}'; `+
			`kubectl -n kube-system patch configmap bootlet-rollout -p '{"data":{"drainTimeout":"3m"}}'`)
		f.Sh(t, framework.KubeletCommand("retry"))
		f.WaitForVersions(t, "1.34.3", "1.34.3", "1.34.3")
		f.Sh(t, "! kubectl get pods -o name | grep -Fx '"+before+"'")
		f.WaitForOutput(t, "only the user's cordon to stay", cordoned, f.Name)
		f.Sh(t, "kubectl uncordon "+f.Name+"; kubectl delete deploy spread")
	})

	f.Step(t, "a pool holds its own version, where its hosts allow the source", func(t *testing.T) {
		f.Sh(t, "kubectl label node "+first.Name+" "+framework.PoolLabel+"=edge")
		first.Write(t, "/etc/bootlet/kubelet-sources.yaml", "images: [registry.example.com/kubelet]\n", 0o644)
		f.ExpectFailure(t, framework.KubeletCommand("upgrade 1.34.0 --pool edge"), "kubelet-sources.yaml")
		first.Sh(t, "rm /etc/bootlet/kubelet-sources.yaml")
		f.Sh(t, framework.KubeletCommand("retry"))
		f.WaitForVersions(t, "1.34.3", "1.34.0", "1.34.3")
		f.WaitForOutput(t, "the cluster's pod to leave it",
			"kubectl -n kube-system get pods -l k8s-app=kubelet -o name --field-selector spec.nodeName="+first.Name, "")
		f.Sh(t, "kubectl -n kube-system delete ds kubelet-pool-edge")
		f.WaitForVersions(t, "1.34.3", "1.34.3", "1.34.3")
		f.WaitForRollout(t)
	})

	f.Step(t, "a dead node does not block a rollout, and catches up when it returns", func(t *testing.T) {
		second.CutPower(t)
		f.WaitFor(t, "the node to become NotReady", "kubectl get node "+second.Name+" | grep NotReady")
		f.Sh(t, framework.KubeletCommand("upgrade 1.34.0")+" | grep "+second.Name)
		second.Boot(t)
		f.WaitForVersions(t, "1.34.0", "1.34.0", "1.34.0")
		f.WaitForRollout(t)
	})
}
