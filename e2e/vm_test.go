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
