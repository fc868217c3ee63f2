//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bootlet/bootlet/e2e/framework"
)

// harmfulChange is a change that its component accepts, and a text that the reason for its rejection must contain.
type harmfulChange struct {
	change
	reason string
}

func harmToKubelets() []harmfulChange {
	return []harmfulChange{
		{configChange("clusterDNS: [10.96.0.99]"), "pod-dns fails"},
		{configChange("clusterDNS: []"), "pod-dns fails"},
		{configChange("clusterDomain: cluster.lcoal"), "pod-dns fails"},
		{configChange(`resolvConf: ""`), "pod-resolver fails"},
		{configChange("podPidsLimit: 30"), "pod-processes fails"},
		{configChange("enableDebuggingHandlers: false"), "pod-logs fails"},
		{configChange("enableServer: false"), "pod-logs fails"},
		{configChange("serverTLSBootstrap: false"), "pod-logs fails"},
		{kubeletFlag("--address=127.0.0.1"), "pod-logs fails"},
		{kubeletFlag("--cluster-dns=127.0.0.53"), "pod-dns fails"},
	}
}

func harmToAPIServers() []harmfulChange {
	const pki = "/etc/kubernetes/pki/"
	return []harmfulChange{
		{replacedFlag("--authorization-mode=AlwaysAllow"), "authorization fails"},
		{replacedFlag("--authorization-mode=RBAC"), "node-access fails"},
		{addedFlag(apiServer, "--encryption-provider-config="), "cannot read some stored objects"},
		{replacedFlag("--service-account-issuer=https://issuer.test"), "tokens fails"},
		{replacedFlag("--service-account-key-file=" + pki + "front-proxy-client.key"), "tokens fails"},
		{addedFlag(apiServer, "--api-audiences=other"), "tokens fails"},
		{addedFlag(apiServer, "--enable-admission-plugins=AlwaysDeny"), "pod-admission fails"},
		{addedFlag(apiServer, "--disable-admission-plugins=ServiceAccount"), "pod-admission fails"},
		{addedFlag(apiServer, "--allow-privileged=false"), "pod-admission fails"},
		{addedFlag(apiServer, "--disable-admission-plugins=PodSecurity"), "pod-security fails"},
		{replacedFlag("--enable-admission-plugins=LimitRanger"), "node-restriction fails"},
		{addedFlag(apiServer, "--kubelet-certificate-authority="+pki+"front-proxy-ca.crt"), "kubelet-access fails"},
		{addedFlag(apiServer, "--runtime-config=batch/v1=false"), "apis fails"},
		{addedFlag(apiServer, "--bind-address=127.0.0.1"), "node-access fails"},
	}
}

func harmToLeaders() []harmfulChange {
	return []harmfulChange{
		{addedFlag(controllerManager, "--controllers=-endpointslice"), "turn off endpointslice-controller"},
		{addedFlag(controllerManager, "--enable-garbage-collector=false"), "turn off garbage-collector-controller"},
		{addedFlag(controllerManager, "--concurrent-deployment-syncs=0"), "deployments fails"},
		{addedFlag(controllerManager, "--cluster-signing-duration=10m"), "certificates fails"},
		{schedulerProfile("another name", "{schedulerName: other}"), "processed no test object"},
		{schedulerProfile("no NodeAffinity", "{plugins: {multiPoint: {disabled: [{name: NodeAffinity}]}}}"), "node-selectors fails"},
	}
}

func harmToAddons() []harmfulChange {
	return []harmfulChange{
		{addonConfig(kubeProxy, "a wrong API server", `s#server: [^ ]*#server: https://127.0.0.1:9\\n#`), "kube-proxy fails"},
		{addonPod(kubeProxy, "an account with no rights", `{"serviceAccountName":"default"}`), "kube-proxy fails"},
		{addonPod(kubeProxy, "no host network", `{"hostNetwork":false}`), "kube-proxy fails"},
		{addonConfig(coreDNS, "a Corefile that does not parse", "s/loadbalance/loadbalanse/"), "loadbalanse"},
		{addonConfig(coreDNS, "another domain", "s/cluster.local/cluster.lcoal/g"), "coredns fails"},
		{addonConfig(coreDNS, "another port", "s/[.]:53 /.:5353 /"), "coredns fails"},
		{addonConfig(coreDNS, "only some namespaces", "s/pods insecure/namespaces kube-system/"), "coredns fails"},
	}
}

// TestHarmfulChanges makes changes that their components accept, and that would break workloads or open the cluster.
func TestHarmfulChanges(t *testing.T) {
	f := framework.NewFleet(t)
	f.StartSteadyWorkload(t)
	for _, harm := range slices.Concat(harmToKubelets(), harmToAPIServers(), harmToLeaders(), harmToAddons()) {
		f.Step(t, harm.title(), func(t *testing.T) { expectCaughtAndUndone(t, f, harm) })
	}
}

// expectCaughtAndUndone makes a harmful change under steady clients. It checks the reason, and that the cluster is as it was
// before the user has done anything.
func expectCaughtAndUndone(t *testing.T, f framework.Fleet, harm harmfulChange) {
	f.WaitForRollout(t)
	f.ForbidFailedRequests(t)
	before := f.Sh(t, harm.inUse())
	reverted := false
	revert := func() {
		if !reverted {
			reverted = true
			f.Sh(t, harm.revert())
		}
	}
	defer revert()
	switch harm.component {
	case kubeletConfig, kubeletFlags:
		f.ExpectRolloutStalls(t, harm.script, harm.reason)
		t.Log(f.Sh(t, "cat /root/status"))
	default:
		// The warning of an earlier add-on's change may have the same reason. It has another time.
		const reasons = "{ bootlet status 2>&1 || true; } | grep -F -- "
		earlier, _ := f.Try(t, reasons+"'"+harm.reason+"'")
		f.Write(t, "/root/earlier", strings.TrimSpace(earlier)+"\n", 0o600)
		f.Sh(t, harm.script)
		f.WaitFor(t, "the reason", reasons+"'"+harm.reason+"' | sed 's/^ *//' | grep -vxFf /root/earlier >/root/status")
		t.Log(f.Sh(t, "cat /root/status"))
	}
	f.WaitForOutput(t, "the old version to be in use", harm.inUse(), before)
	f.ExpectNewPodsWork(t)
	revert()
	f.WaitForRollout(t)
}

// TestHarmThatShowsLater covers changes whose harm shows only after a trial, or at the next boot.
func TestHarmThatShowsLater(t *testing.T) {
	cp := framework.NewQuickCluster(t)
	f := framework.FleetOf(cp, cp.AddNode(t))
	f.StartSteadyWorkload(t)

	f.Step(t, "a kubelet that harms pods in its probation is taken back", func(t *testing.T) {
		f.ForbidFailedRequests(t)
		worker, harm := f.Workers[0], configChange("resolvConf: /run/own-resolv.conf")
		before := f.Sh(t, harm.inUse())
		worker.Sh(t, "cp /etc/resolv.conf /run/own-resolv.conf")
		f.Sh(t, "echo '"+harm.name+"' | "+framework.KubeletCommand("config apply -f - --node "+worker.Name))
		worker.Sh(t, "echo nameserver 127.0.0.53 >/run/own-resolv.conf")
		f.WaitFor(t, "the reason", "! bootlet kubelet status >/root/status 2>&1 && grep 'pod-resolver fails' /root/status")
		f.WaitForOutput(t, "the old config", harm.inUse(), before)
		f.WaitFor(t, "the Event", "kubectl get events --field-selector reason=KubeletFailedProbation | grep pod-resolver")
		f.Sh(t, framework.KubeletCommand("config delete --node "+worker.Name))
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

	f.Step(t, "a Corefile that does not parse, and at once a power cut", func(t *testing.T) {
		f.Sh(t, addonConfig(coreDNS, "", "s/loadbalance/loadbalanse/").script)
		f.PowerCycleOffline(t)
		f.WaitHealthy(t)
		f.Sh(t, "bootlet status 2>&1 | grep loadbalanse")
		f.WaitForOutput(t, "the steady Service", "kubectl exec ds/steady-client -- timeout 2 wget -qO- http://steady", "hello")
	})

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
