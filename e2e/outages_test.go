//go:build e2e

package e2e

import (
	"testing"
	"time"

	"github.com/bootlet/bootlet/e2e/framework"
)

// starveKubelet leaves the kubelet, and only it, almost no CPU for 20 s, and prints how long /healthz took.
const starveKubelet = `for task in /proc/` + framework.KubeletPID + `/task/*; do chrt --idle -p 0 ${task##*/} || true; done
	for i in $(seq 40); do
		timeout 20 bash -c 'for procs in /sys/fs/cgroup/{,cpu/}bootlet-kubelet/cgroup.procs; do echo $$ 2>/dev/null >$procs; done
			while :; do :; done' &
	done
	sleep 1; curl -so /dev/null -m 18 -w '%{time_total}' http://127.0.0.1:10248/healthz || true; wait
	for task in /proc/` + framework.KubeletPID + `/task/*; do chrt --other -p 0 ${task##*/} || true; done`

// TestOutages checks that an outage of something else never counts as a failure of the kubelet.
func TestOutages(t *testing.T) {
	n := framework.NewCluster(t)
	n.StartWeb(t)
	pod := n.Status(t).Kubelet.Pod

	outage := func(name string, run func(t *testing.T)) {
		n.Subtest(t, name, func(t *testing.T) {
			n.ForbidRestarts(t, "kube-apiserver", "kube-controller-manager", "kube-scheduler")
			n.ForbidChange(t, "echo "+framework.KubeletPID)
			run(t)
			n.WaitHealthy(t)
			n.ExpectSeat(t, pod, 0)
		})
	}
	outage("the runtime is down, and no checkpoint is started or deleted", func(t *testing.T) {
		const checkpoints = framework.ListStaticPods + "; ls /var/lib/bootlet/checkpoints"
		before := n.Sh(t, checkpoints)
		n.Sh(t, "systemctl stop containerd")
		framework.Consistently(t, "nothing should change", framework.PastHangTimeout, n.Succeeds(t, `[ "$(`+checkpoints+`)" = '`+before+`' ]`))
		n.Sh(t, "systemctl start containerd")
	})
	outage("the network is down", func(t *testing.T) {
		n.Partition(t)
		framework.Consistently(t, "the kubelet should answer", framework.PastHangTimeout, n.Succeeds(t, framework.KubeletHealthz))
		n.Heal(t)
	})
	outage("the API is down, and status still works", func(t *testing.T) {
		n.Sh(t, framework.SignalContainer("STOP", "etcd"))
		framework.Consistently(t, "the kubelet should answer", framework.PastHangTimeout, n.Succeeds(t, framework.KubeletHealthz))
		n.ExpectFailure(t, "bootlet status", "api", "pod/"+pod, "kube-scheduler")
		n.Sh(t, framework.SignalContainer("CONT", "etcd"))
	})
	outage("the node is under heavy load", func(t *testing.T) {
		t.Logf("/healthz took %ss", n.Sh(t, starveKubelet))
	})

	n.Subtest(t, "a clean shutdown changes no checkpoint and counts as no failure", func(t *testing.T) {
		const revisions = "cat /var/lib/bootlet/kubelet.json; ls /var/lib/bootlet/checkpoints"
		n.ForbidChange(t, revisions)
		n.Shutdown(t)
		n.Boot(t)
		n.WaitHealthy(t)
		n.ExpectSeat(t, pod, 0)
		n.Sh(t, "journalctl -b -1 -u kubelet | grep -E 'KubeletStopped|KubeletLeft' >/dev/null; "+
			"! journalctl -b -1 -u kubelet | grep -E 'KubeletExited|RunnerLost'")
	})
}

func TestQuarantineSurvivesAReboot(t *testing.T) {
	n := framework.NewCluster(t)
	pod := n.QuarantineKubeletPod(t)
	n.WaitFor(t, "the quarantine on disk", "grep -q quarantined /var/lib/bootlet/seat.json")
	n.CutPower(t)
	n.Boot(t)
	n.WaitForStatus(t, "the quarantine", func(s framework.NodeStatus) bool { return len(s.Kubelet.Quarantined) == 1 })
	n.WaitFor(t, "the pod to give up in this boot too",
		"find /var/log/pods/*"+pod+"* -name '*.log' -newer /run/bootlet/kubelet.lock | xargs -r cat | grep -q 'is quarantined'")
	framework.Consistently(t, "the system kubelet should keep the seat", 10*time.Second,
		n.Succeeds(t, "[ $(ps -o ppid= -p "+framework.KubeletPID+") = "+framework.SystemRunnerPID+" ]"))
	n.ReplaceKubeletPod(t)
}

// TestGracefulNodeShutdown reboots a node whose kubelet delays the shutdown and ends every pod, including its own.
func TestGracefulNodeShutdown(t *testing.T) {
	n := framework.NewNode(t)
	n.ForbidTwoKubelets(t)
	n.Write(t, "/root/cluster.yaml", framework.Fixture(t, "graceful-shutdown.yaml"), 0o644)
	n.Sh(t, "bootlet up --config /root/cluster.yaml")
	n.WaitFor(t, "the kubelet's inhibitor", "systemd-inhibit --list | grep -q kubelet")
	boot := n.Sh(t, "cat /proc/sys/kernel/random/boot_id")
	n.Run(t, "systemctl reboot")
	n.WaitFor(t, "the next boot", "grep -qv "+boot+" /proc/sys/kernel/random/boot_id")
	n.WaitHealthy(t)
	n.Sh(t, "journalctl -b -1 -u kubelet | grep -i 'shutdown manager' >/dev/null; "+
		"! journalctl -b -1 -u kubelet | grep -E 'KubeletExited|RunnerLost'")
	if k := n.Status(t).Kubelet; k.Fallbacks > 0 {
		t.Errorf("the shutdown counted as a kubelet's failure: %+v", k)
	}
}
