//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"testing"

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
	expectRejected(t, f, harm)
	f.WaitForOutput(t, "the old version to be in use", harm.inUse(), before)
	f.ExpectNewPodsWork(t)
	revert()
	f.WaitForRollout(t)
}

// expectRejected makes a harmful change, and waits until bootlet gives the reason for which it has rejected that.
func expectRejected(t *testing.T, f framework.Fleet, harm harmfulChange) {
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
}
