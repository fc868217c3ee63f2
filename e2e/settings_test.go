//go:build e2e

package e2e

import (
	"testing"

	"github.com/bootlet/bootlet/e2e/framework"
	"github.com/bootlet/bootlet/hack/lab"
)

// editSettings returns a script that edits the output of `config show` with sed, and applies it.
func editSettings(sed string) string {
	return "bootlet config show | sed '" + sed + "' >edited.yaml; " + framework.OperationCommand("upgrade --config edited.yaml") + " 2>&1"
}

func TestSettingsInOnePlace(t *testing.T) {
	cp := framework.NewQuickCluster(t)
	worker := cp.AddNode(t)
	f := framework.FleetOf(cp, worker)
	original := f.Sh(t, "bootlet config show")
	expectOnNodes := func(t *testing.T, script, want string) {
		t.Helper()
		f.WaitHealthy(t)
		for _, n := range f.All() {
			n.ExpectOutput(t, script, want)
		}
	}

	f.Step(t, "the unedited file changes nothing", func(t *testing.T) {
		f.ForbidDisruption(t)
		f.Sh(t, editSettings("")+" | grep 'nothing to do'")
	})

	f.Step(t, "the kubelet's config changes on trial, and a removed value goes", func(t *testing.T) {
		const maxPods = "grep -o '\"maxPods\":[0-9]*' " + kubeletConfigFile + " || true"
		f.ForbidDisruption(t)
		t.Log(f.Sh(t, editSettings(`s/^    nodeLeaseDurationSeconds.*/&\n    maxPods: 77/; s/127.0.0.1:10270/127.0.0.1:10279/`)))
		expectOnNodes(t, maxPods+"; curl -so /dev/null 127.0.0.1:10279/metrics", `"maxPods":77`)
		f.Sh(t, editSettings(`/maxPods/d; /^agent:/,+1d`)+" | grep 'kubelet.config.maxPods: 77 -> unset'")
		expectOnNodes(t, maxPods, "")
	})

	f.Step(t, "an endpoint is tested, taken into use, and removed", func(t *testing.T) {
		endpoint := cp.IP().String() + ":8443"
		const connections = "ss -Htn state established | awk '$4 ~ /:(6443|8443)$/ { print $4 }' | sort -u"
		f.ExpectFailure(t, editSettings("$aendpoint: "+endpoint), "cannot use the endpoint")
		cp.Sh(t, "for chain in PREROUTING OUTPUT; do iptables -t nat -A $chain -d "+cp.IP().String()+
			" -p tcp --dport 8443 -j REDIRECT --to-ports 6443; done; "+framework.OperationCommand("operation retry"))
		f.WaitHealthy(t)
		worker.WaitForOutput(t, "the worker to use the endpoint alone", connections, endpoint)
		f.Sh(t, "grep "+endpoint+" "+lab.AdminKubeconfig+"; bootlet token create | grep "+endpoint)
		f.Sh(t, "kubectl -n kube-public get configmap cluster-info -o yaml | grep "+endpoint)

		f.Sh(t, editSettings("/^endpoint:/d")+" | grep 'endpoint: .* -> unset'")
		cp.Sh(t, "for chain in PREROUTING OUTPUT; do iptables -t nat -D $chain -d "+cp.IP().String()+
			" -p tcp --dport 8443 -j REDIRECT --to-ports 6443; done")
		worker.WaitForOutput(t, "the worker to use the server alone", connections, cp.IP().String()+":6443")
		f.WaitHealthy(t)
	})

	f.Step(t, "CoreDNS and kube-proxy are removed, and come back", func(t *testing.T) {
		f.Sh(t, editSettings(`$acoreDNS: {disabled: true}\nkubeProxy: {disabled: true}`)+" | grep 'delete kube-proxy.*, and delete coredns'")
		f.ExpectOutput(t, "kubectl -n kube-system get ds,deploy,svc -o name | grep -c 'kube-proxy\\|dns' || true", "0")
		f.WaitHealthy(t)
		f.Sh(t, editSettings(`/^coreDNS:/,+1d; /^kubeProxy:/,+1d`))
		f.StartWeb(t)
		f.ExpectOutput(t, "bootlet config show", original)
	})
}
