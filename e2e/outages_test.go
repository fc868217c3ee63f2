//go:build e2e

package e2e

import (
	"testing"
	"time"
)

// starve leaves the kubelet, and only it, with next to no CPU for 20 s, and prints how long /healthz took.
const starve = `for task in /proc/` + seated + `/task/*; do chrt --idle -p 0 ${task##*/} || true; done
	for i in $(seq 40); do
		timeout 20 bash -c 'for procs in /sys/fs/cgroup/{,cpu/}bootlet-kubelet/cgroup.procs; do echo $$ 2>/dev/null >$procs; done; while :; do :; done' &
	done
	sleep 1; curl -so /dev/null -m 18 -w '%{time_total}' http://127.0.0.1:10248/healthz || true; wait
	for task in /proc/` + seated + `/task/*; do chrt --other -p 0 ${task##*/} || true; done`

// TestOutages checks that trouble around the kubelet is never held against it.
func TestOutages(t *testing.T) {
	n := newCluster(t)
	n.startWeb(t)
	pod := n.status(t).Kubelet.Pod

	outage := func(name string, run func(t *testing.T)) {
		n.subtest(t, name, func(t *testing.T) {
			n.keepContainers(t, "kube-apiserver", "kube-controller-manager", "kube-scheduler")
			n.keepOutput(t, "echo "+seated)
			run(t)
			n.awaitHealthy(t)
			n.expectSameSeat(t, pod, 0)
		})
	}
	outage("the runtime is away, and no checkpoint is started or deleted", func(t *testing.T) {
		const checkpoints = staticPods + "; ls /var/lib/bootlet/checkpoints"
		before := n.sh(t, checkpoints)
		n.sh(t, "systemctl stop containerd")
		throughout(t, "nothing should change", beyondHang, n.succeeds(t, `[ "$(`+checkpoints+`)" = '`+before+`' ]`))
		n.sh(t, "systemctl start containerd")
	})
	outage("the network is away", func(t *testing.T) {
		n.partition(t)
		throughout(t, "the kubelet should answer", beyondHang, n.succeeds(t, kubeletAnswers))
		n.heal(t)
	})
	outage("the API is away, and status still works", func(t *testing.T) {
		n.sh(t, signalContainer("STOP", "etcd"))
		throughout(t, "the kubelet should answer", beyondHang, n.succeeds(t, kubeletAnswers))
		n.expectFailure(t, "bootlet status", "api", "pod/"+pod, "kube-scheduler")
		n.sh(t, signalContainer("CONT", "etcd"))
	})
	outage("the node is under heavy load", func(t *testing.T) {
		t.Logf("/healthz took %ss", n.sh(t, starve))
	})

	n.subtest(t, "a clean shutdown changes no checkpoint and blames nobody", func(t *testing.T) {
		const revisions = "cat /var/lib/bootlet/kubelet.json; ls /var/lib/bootlet/checkpoints"
		n.keepOutput(t, revisions)
		n.shutdown(t)
		n.boot(t)
		n.awaitHealthy(t)
		n.expectSameSeat(t, pod, 0)
		n.sh(t, "journalctl -b -1 -u kubelet | grep -E 'KubeletStopped|KubeletLeft' >/dev/null; ! journalctl -b -1 -u kubelet | grep -E 'KubeletExited|RunnerLost'")
	})
}

func TestQuarantineOutlivesAReboot(t *testing.T) {
	n := newCluster(t)
	pod := n.quarantine(t)
	n.await(t, "the quarantine on disk", "grep -q quarantined /var/lib/bootlet/seat.json")
	n.cut(t)
	n.boot(t)
	n.awaitStatus(t, "the quarantine", func(s nodeStatus) bool { return len(s.Kubelet.Quarantined) == 1 })
	n.await(t, "the pod to give up in this boot too", "find /var/log/pods/*"+pod+"* -name '*.log' -newer /run/bootlet/kubelet.lock | xargs -r cat | grep -q 'is quarantined'")
	throughout(t, "the system kubelet should keep the seat", 10*time.Second, n.succeeds(t, "[ $(ps -o ppid= -p "+seated+") = "+systemRunner+" ]"))
	n.freshKubeletPod(t)
}

// With this setting the kubelet holds the shutdown back, and ends every pod, its own among them.
func TestGracefulNodeShutdown(t *testing.T) {
	n := newNode(t)
	n.forbidTwoKubelets(t)
	n.write(t, "/root/cluster.yaml", fixture(t, "graceful-shutdown.yaml"), 0o644)
	n.sh(t, "bootlet up --config /root/cluster.yaml")
	n.await(t, "the kubelet's inhibitor", "systemd-inhibit --list | grep -q kubelet")
	boot := n.sh(t, "cat /proc/sys/kernel/random/boot_id")
	n.run(t, "systemctl reboot")
	n.await(t, "the next boot", "grep -qv "+boot+" /proc/sys/kernel/random/boot_id")
	n.awaitHealthy(t)
	n.sh(t, "journalctl -b -1 -u kubelet | grep -i 'shutdown manager' >/dev/null; ! journalctl -b -1 -u kubelet | grep -E 'KubeletExited|RunnerLost'")
	if k := n.status(t).Kubelet; k.Fallbacks > 0 {
		t.Errorf("the shutdown was held against a kubelet: %+v", k)
	}
}
