//go:build e2e

package e2e

import (
	"testing"

	"github.com/bootlet/bootlet/e2e/framework"
	"github.com/bootlet/bootlet/hack/lab"
)

// TestVM runs on a node with its own kernel, and so without the protections that other lab nodes have. The test cannot see
// its processes, so it does not watch for a second kubelet.
func TestVM(t *testing.T) {
	t.Setenv(framework.SlownessEnv, "5")
	n := framework.NewNode(t, func(o *lab.Options) { o.VM = true })
	n.ExpectOutput(t, "stat -f -c %T /sys/fs/cgroup", "cgroup2fs")
	t.Log(n.Sh(t, "uname -r"))
	n.Write(t, "/root/cluster.yaml", framework.Fixture(t, "slow-machine.yaml"), 0o644)
	up := "bootlet up --config /root/cluster.yaml --timeout " + framework.WaitTimeout().String()
	if !runSmokeTest(t, n, up, lab.DefaultVersion(), "1.34.0") {
		return
	}

	n.Subtest(t, "the kubelet is in its own cgroup, and reports that one's use", func(t *testing.T) {
		n.ExpectOutput(t, "cat /proc/"+framework.KubeletPID+"/cgroup", "0::/bootlet-kubelet")
		n.WaitFor(t, "its statistics", `kubectl get --raw /api/v1/nodes/$(hostname)/proxy/stats/summary | tr -d ' \n' | `+
			`grep -oP '"name":"kubelet","startTime"((?!"name").)*"workingSetBytes":[1-9]'`)
	})

	runShutdownSubtest := func(name string, down func(t *testing.T)) {
		n.Subtest(t, name+" is not a failure of the kubelet, and waits for no timeout", func(t *testing.T) {
			n.WaitFor(t, "the kubelet's inhibitor", "systemd-inhibit --list | grep kubelet")
			boot := n.Sh(t, "cat /proc/sys/kernel/random/boot_id")
			down(t)
			n.WaitFor(t, "the next boot", "grep -qv "+boot+" /proc/sys/kernel/random/boot_id")
			n.WaitHealthy(t)
			n.Sh(t, "journalctl -b -1 -u kubelet | grep -i 'shutdown manager' >/dev/null; journalctl -b -1 | grep 'Reached target.*Shutdown'")
			n.ExpectOutput(t, `journalctl -b -1 | sed -n '/System is \(rebooting\|powering down\)/,$p' | `+
				`grep -E "KubeletExited|RunnerLost|State '.*' timed out" || true`, "")
			if k := n.Status(t).Kubelet; k.Seat != "pod" || k.Fallbacks > 0 || len(k.Quarantined) > 0 {
				t.Errorf("want the pod in the seat, and no fallback: %+v", k)
			}
			// A graceful shutdown ends the pods, and these have no owner to replace them.
			n.Sh(t, "kubectl delete pod web client")
			n.StartWeb(t)
		})
	}
	runShutdownSubtest("a reboot", func(t *testing.T) { n.Run(t, "systemctl reboot") })
	runShutdownSubtest("a clean shutdown", func(t *testing.T) { n.Shutdown(t); n.Boot(t) })
}

// TestVMFromBareHosts runs the README's commands on three bare hosts: one with ufw, one behind a router, and a VM.
// Only the VM's kernel can enforce a NetworkPolicy, so the protected pod runs there.
func TestVMFromBareHosts(t *testing.T) {
	t.Setenv(framework.SlownessEnv, "5")
	cp, remote := newBareNode(t), newBareNode(t, routed)
	vm := newBareNode(t, func(o *lab.Options) { o.VM = true })
	f := framework.FleetOf(cp, remote, vm)
	address := virtualIP(cp)
	cp.Sh(t, ufw().enable)
	cp.Write(t, "/root/cluster.yaml", framework.Fixture(t, "slow-machine.yaml"), 0o644)
	t.Log(cp.Sh(t, "bootlet up --addons metrics-server,local-storage --virtual-ip "+address.String()+" --config cluster.yaml"))
	for _, n := range f.Workers {
		t.Log(n.Sh(t, cp.JoinCommand(t)))
	}
	f.WaitHealthy(t)
	cp.Sh(t, "kubectl label node "+vm.Name+" store=true; "+framework.RunWebPod("friend", remote))
	cp.Sh(t, framework.RunWebPod("stranger", cp)+"; "+framework.RunWebPod("neighbour", vm))
	cp.Apply(t, framework.Fixture(t, "volume-and-policy.yaml"))
	expectAll := func(t *testing.T, starts string) {
		t.Helper()
		cp.WaitForOutput(t, "the volume's content", "kubectl exec friend"+fetchStore, starts)
		cp.WaitForPodTraffic(t, "stranger", "neighbour", "friend")
		for _, pod := range []string{"stranger", "neighbour"} {
			cp.WaitFor(t, "the policy to stop "+pod, "kubectl exec "+pod+" -- sh -c '! timeout 10 wget -qO- http://store'")
		}
		cp.WaitForOutput(t, "the friend to get through", "kubectl exec friend"+fetchStore, starts)
		cp.WaitForOutput(t, "every node's metrics", "kubectl top nodes --no-headers | grep -vc unknown", "3")
		remote.WaitFor(t, "the API at the virtual address",
			"curl -sf --max-time 5 --cacert /etc/kubernetes/pki/ca.crt https://"+address.String()+":6443/readyz")
	}

	f.Step(t, "a volume, a policy, metrics and the virtual address work", func(t *testing.T) { expectAll(t, "x") })

	f.Step(t, "they all return after a power cut of every node", func(t *testing.T) {
		for _, n := range f.All() {
			n.CutPower(t)
		}
		for _, n := range f.All() {
			n.Boot(t)
		}
		expectAll(t, "xx")
	})

	f.Step(t, "the VM's kernel has taken the conntrack settings, and a reset leaves no policy's rules", func(t *testing.T) {
		vm.Sh(t, "cd /proc/sys/net/netfilter; [ $(cat nf_conntrack_max) -ge 131072 ]; grep -x 86400 nf_conntrack_tcp_timeout_established")
		vm.Sh(t, installPackage+"nftables; nft list table inet kube-network-policies")
		expectBareAgain(t, vm)
		vm.Sh(t, "! nft list table inet kube-network-policies")
	})
}

// TestDebian13 runs the core story on the default Kubernetes, on a host as Debian 13 installs it.
func TestDebian13(t *testing.T) {
	t.Setenv(framework.SlownessEnv, "5")
	n := framework.NewNode(t, func(o *lab.Options) { o.Debian13 = true })
	n.ExpectOutput(t, "stat -f -c %T /sys/fs/cgroup; cut -d. -f1 /etc/debian_version; "+getContainerd+" | cut -d. -f1,2", "cgroup2fs\n13\n1.7")
	n.Write(t, "/root/cluster.yaml", framework.Fixture(t, "slow-machine.yaml"), 0o644)
	up := "env -u BOOTLET_KUBERNETES_VERSION bootlet up --disable network-policy --config /root/cluster.yaml --timeout " +
		framework.WaitTimeout().String()
	runSmokeTest(t, n, up, newest, newest)
}
