//go:build e2e

package e2e

import (
	"testing"
	"time"

	"github.com/bootlet/bootlet/e2e/framework"
)

// TestHarmThatShowsLater covers changes whose harm shows only after a trial, or at the next boot.
func TestHarmThatShowsLater(t *testing.T) {
	cp := framework.NewQuickCluster(t)
	f := framework.FleetOf(cp, cp.AddNode(t))
	f.StartSteadyWorkload(t)
	applyWorkerConfig := func(t *testing.T, config string) {
		t.Helper()
		f.Sh(t, "echo '"+config+"' | "+framework.KubeletCommand("config apply -f - --node "+f.Workers[0].Name))
	}

	f.Step(t, "a kubelet that harms pods in its probation is taken back", func(t *testing.T) {
		f.ForbidFailedRequests(t)
		worker, harm := f.Workers[0], configChange("resolvConf: /run/own-resolv.conf")
		before := f.Sh(t, harm.inUse())
		worker.Sh(t, "cp /etc/resolv.conf /run/own-resolv.conf")
		applyWorkerConfig(t, harm.name)
		worker.Sh(t, "echo nameserver 127.0.0.53 >/run/own-resolv.conf")
		f.WaitFor(t, "the reason", "! bootlet kubelet status >/root/status 2>&1 && grep 'pod-resolver fails' /root/status")
		f.WaitForOutput(t, "the old config", harm.inUse(), before)
		f.WaitFor(t, "the Event", "kubectl get events --field-selector reason=KubeletFailedProbation | grep pod-resolver")
		f.Sh(t, framework.KubeletCommand("config delete --node "+worker.Name))
		f.WaitForRollout(t)
	})

	f.Step(t, "it stays if the pods would not fit the earlier kubelet", func(t *testing.T) {
		worker := f.Workers[0]
		worker.Sh(t, "cp /etc/resolv.conf /run/own-resolv.conf")
		applyWorkerConfig(t, "maxPods: 8")
		applyWorkerConfig(t, "resolvConf: /run/own-resolv.conf")
		f.Apply(t, `{apiVersion: apps/v1, kind: Deployment, metadata: {name: fill}, spec: {replicas: 8, selector: {matchLabels: {app: fill}},
  template: {metadata: {labels: {app: fill}}, spec: {nodeName: `+worker.Name+`, terminationGracePeriodSeconds: 0,
  containers: [{name: sleep, image: "registry.lab.test/busybox:1", command: [sleep, "3600"]}]}}}}`)
		f.Sh(t, "kubectl rollout status deployment/fill")
		worker.Sh(t, "echo nameserver 127.0.0.53 >/run/own-resolv.conf")
		f.WaitFor(t, "the reason", "! bootlet kubelet status >/root/status 2>&1 && grep 'not go back, since it would kill pods' /root/status")
		f.ExpectOutput(t, "kubectl get pods -l app=fill --no-headers | awk '{print $3, $4}' | uniq -c | xargs", "8 Running 0")
		f.Sh(t, "kubectl delete deployment fill; "+framework.KubeletCommand("config delete --node "+worker.Name))
		f.WaitForRollout(t)
	})

	f.Step(t, "a good kubelet comes back after a fault in its probation that it has not caused", func(t *testing.T) {
		const closedPort = "INPUT ! -i lo -p tcp --dport 10250 -j REJECT --reject-with tcp-reset"
		worker := f.Workers[0]
		applyWorkerConfig(t, "maxPods: 99")
		worker.Sh(t, "iptables -I "+closedPort)
		f.WaitFor(t, "the node to go back", "{ bootlet kubelet status 2>&1 || true; } | grep 'has gone back'")
		f.WaitForRollout(t)
		worker.Sh(t, "iptables -D "+closedPort)
		f.Sh(t, "kubectl get --raw /api/v1/nodes/"+worker.Name+`/proxy/configz | grep '"maxPods":99'`)
	})

	f.Step(t, "a rejected API server does not pass once the serving one fails the same check", func(t *testing.T) {
		harm := addedFlag(apiServer, "--allow-privileged=false")
		before := f.Sh(t, harm.inUse())
		f.Sh(t, harm.script)
		f.WaitFor(t, "the reason", "{ bootlet status 2>&1 || true; } | grep 'pod-admission fails'")
		f.Apply(t, `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: down}, webhooks: [{
  name: down.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {service: {namespace: default, name: missing}},
  rules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}]}]}`)
		const restarts = "kubectl -n kube-system get pods -l k8s-app=kube-apiserver --sort-by .metadata.creationTimestamp " +
			"-o jsonpath='{.items[-1].status.containerStatuses[0].restartCount}'"
		f.WaitFor(t, "a whole test start to fail", "test $("+restarts+") -ge $(("+f.Sh(t, restarts)+" + 2))")
		f.ExpectOutput(t, harm.inUse(), before)
		f.Sh(t, "kubectl delete validatingwebhookconfiguration down; "+harm.revert())
		f.WaitForRollout(t)
	})

	f.Step(t, "a bad kube-proxy setting through bootlet fails its Operation, and is undone", func(t *testing.T) {
		f.ForbidFailedRequests(t)
		inUse := change{component: kubeProxy}.inUse()
		before := f.Sh(t, inUse)
		f.ExpectFailure(t, framework.Reconfigure("kubeProxy: {config: {clientConnection: {acceptContentTypes: application/x-nothing}}}"),
			"the change of kube-proxy has failed, and was undone")
		f.WaitForOutput(t, "the old version", inUse, before)
		f.Sh(t, "bootlet operation abort")
		f.WaitHealthy(t)
	})

	for _, harm := range []harmfulChange{
		{addonConfig(coreDNS, "a Corefile that does not parse", "s/loadbalance/loadbalanse/"), "loadbalanse"},
		{addonConfig(coreDNS, "a Corefile for another domain", "s/cluster.local/cluster.lcoal/g"), "coredns fails"},
	} {
		f.Step(t, harm.name+", and at once a power cut", func(t *testing.T) {
			f.Sh(t, harm.script)
			f.PowerCycleOffline(t)
			f.WaitFor(t, "the undo", "bootlet status 2>&1 | grep '"+harm.reason+"'")
			f.WaitForRollout(t)
			f.WaitFor(t, "the steady Service to answer every time",
				"kubectl exec ds/steady-client -- sh -ec 'for i in $(seq 20); do timeout 2 wget -qO- http://steady; done'")
		})
	}

	f.Step(t, "what cannot be undone fails status, which names the object", func(t *testing.T) {
		f.Sh(t, "kubectl -n kube-system scale deployment coredns --replicas 0")
		f.WaitFor(t, "the problem", "! bootlet status >/root/status 2>&1 && grep 'dns fails.*kube-system/coredns' /root/status")
		f.WaitForDiagnosis(t, "the check dns fails")
		f.Workers[0].WaitFor(t, "the metric", checkMetric("dns", "Failing"))
		f.Sh(t, "kubectl -n kube-system scale deployment coredns --replicas 2")
		f.WaitHealthy(t)
		framework.Consistently(t, "status should stay healthy", 3*time.Second, f.Succeeds(t, "bootlet status"))
	})
}
