//go:build e2e

package e2e

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/bootlet/bootlet/e2e/framework"
	"github.com/bootlet/bootlet/hack/lab"
)

const fetchStore = " -- timeout 5 wget -qO- http://store"

func TestAddons(t *testing.T) {
	cp := framework.NewQuickCluster(t)
	worker := cp.AddNode(t)
	f := framework.FleetOf(cp, worker)
	const countMetrics = "kubectl top nodes --no-headers | grep -vc unknown"

	f.Step(t, "an add-on is not put over the user's own", func(t *testing.T) {
		cp.Sh(t, "kubectl -n kube-system create serviceaccount metrics-server")
		cp.ExpectFailure(t, framework.Reconfigure("addons: [metrics-server, local-storage]"), "metrics-server", "is not bootlet's")
		cp.Sh(t, "kubectl -n kube-system delete serviceaccount metrics-server; ! kubectl get storageclass local-storage")
	})

	f.Step(t, "add-ons are added to a running cluster", func(t *testing.T) {
		t.Log(cp.Sh(t, framework.OperationCommand("operation retry")+" 2>&1"))
		cp.WaitForOutput(t, "both nodes' metrics", countMetrics, "2")
		cp.WaitFor(t, "a pod's metrics", "kubectl top pods -n kube-system | grep coredns")
		cp.Sh(t, "! kubectl -n kube-system get deploy metrics-server -o yaml | grep insecure-tls")
	})

	f.Step(t, "a volume of the default class keeps its data, and is not open to the host's users", func(t *testing.T) {
		cp.Sh(t, "kubectl label node "+worker.Name+" store=true; "+framework.RunWebPod("friend", cp))
		cp.Apply(t, framework.Fixture(t, "volume-and-policy.yaml"))
		cp.WaitForOutput(t, "the first start", "kubectl exec friend"+fetchStore, "x")
		cp.Sh(t, "kubectl delete pods -l app=store")
		cp.WaitForOutput(t, "the second start", "kubectl exec friend"+fetchStore, "xx")
		worker.ExpectOutput(t, "stat -c %a /var/lib/local-storage", "700")
	})

	f.Step(t, "a policy that the kernel cannot enforce fails the status", func(t *testing.T) {
		if worker.Run(t, "nft -c 'table inet t { chain c { queue num 1; }; }'").Err == nil {
			cp.WaitHealthy(t)
			return
		}
		cp.ExpectFailure(t, "bootlet status", "they are not enforced on", worker.Name, "nft_queue")
		cp.Sh(t, "kubectl delete networkpolicy store; bootlet status")
	})

	f.Step(t, "an upgrade moves an add-on's image, and keeps the user's edits", func(t *testing.T) {
		const deployment = " -n kube-system deploy/metrics-server "
		cp.Sh(t, "kubectl set image"+deployment+"metrics-server=registry.k8s.io/pause:3.10.1")
		cp.Sh(t, "kubectl set resources"+deployment+"--requests cpu=7m")
		cp.Sh(t, framework.OperationCommand("upgrade "+lab.DefaultVersion()))
		cp.ExpectOutput(t, "kubectl get"+deployment+"-o jsonpath='{..image} {..cpu}'", "registry.k8s.io/metrics-server/metrics-server:v0.8.1 7m")
	})

	f.Step(t, "they work after a CA rotation", func(t *testing.T) {
		cp.Sh(t, framework.OperationCommand("certs rotate-ca --yes"))
		cp.WaitForOutput(t, "both nodes' metrics", countMetrics, "2")
		cp.Sh(t, "kubectl delete deploy/store pvc/data")
		worker.WaitForOutput(t, "the volume's directory to go", "ls /var/lib/local-storage", "")
	})

	f.Step(t, "add-ons are removed only by a file that names the field", func(t *testing.T) {
		cp.Sh(t, framework.Reconfigure("")+"; kubectl get storageclass local-storage; "+framework.Reconfigure("addons: []"))
		cp.ExpectOutput(t, "kubectl get -A deploy,sc,apiservices,clusterroles,sa "+
			"-l 'bootlet.io/addon notin (network-policy),bootlet.io/addon' -o name", "")
		f.WaitHealthy(t)
	})
}

// TestOtherTools runs the real Helm and Ansible against a cluster.
func TestOtherTools(t *testing.T) {
	n := framework.NewQuickClusterAt(t, "1.34.0")
	f := framework.FleetOf(n)

	f.Step(t, "Helm installs, tests, upgrades and removes a chart", func(t *testing.T) {
		n.Sh(t, "curl -sfo /usr/local/bin/helm "+n.FilesURL()+"/helm; chmod +x /usr/local/bin/helm; helm create site")
		// The chart that Helm makes runs nginx, which the lab does not have.
		n.Sh(t, `sed -i 's/^\( *\)imagePullPolicy:.*/&\n\1command: [sh, -c, "echo hi >index.html; trap exit TERM; httpd -f \& wait"]/' `+
			`site/templates/deployment.yaml; sed -i 's|image: busybox|image: `+lab.BusyboxImage+`|' site/templates/tests/*`)
		const values = " site ./site --wait --set image.repository=registry.lab.test/busybox --set-string image.tag=1"
		t.Log(n.Sh(t, "helm version --short; helm install"+values+" >/dev/null; helm test site >/dev/null"))
		n.Sh(t, "helm upgrade"+values+" --set replicaCount=2")
		n.ExpectOutput(t, "kubectl get deploy site -o jsonpath='{.status.readyReplicas}'", "2")
		n.Sh(t, "helm uninstall site --wait; ! kubectl get deploy site")
	})

	f.Step(t, "Ansible runs the manual's play, and a second run restarts no kubelet", func(t *testing.T) {
		page, err := os.ReadFile("../docs/rollouts.md")
		framework.Must(t, err)
		play := regexp.MustCompile("(?s)```yaml\n(- hosts:.*?)```").FindSubmatch(page)[1]
		n.Write(t, "/root/play.yaml", strings.ReplaceAll(string(play), newest, lab.DefaultVersion()), 0o644)
		n.Write(t, "/root/kubelet-config.yaml", "maxPods: 77\n", 0o644)
		n.Sh(t, installPackage+"ansible-core")
		const run = "LC_ALL=C.UTF-8 ansible-playbook play.yaml </dev/null 2>&1 | cat"
		t.Log(n.Sh(t, run))
		f.WaitForVersions(t, lab.DefaultVersion())
		n.ExpectOutput(t, framework.GetMaxPods(n), "77")
		f.ExpectKubeletStarts(t, run, 0)
	})
}
