//go:build e2e

package e2e

import (
	"testing"

	"github.com/bootlet/bootlet/e2e/framework"
	"github.com/bootlet/bootlet/hack/lab"
)

// fillDisk allocates every free block. The blocks are only reserved, so the machine's own disk does not fill.
const fillDisk = `for size in 1G 64M 1M 4K; do
		while fallocate -l $size $(mktemp /root/fill.XXXXXXXX) 2>/dev/null; do :; done
	done; ! head -c 8192 /dev/zero >/root/fill.last`

func TestFullDisk(t *testing.T) {
	n := framework.NewCluster(t)
	n.StopServices(t, lab.Registry, lab.FileServer)

	n.Subtest(t, "image garbage collection keeps pause and the images of checkpoints", func(t *testing.T) {
		n.Sh(t, "fallocate -l $(( $(df --output=avail / | tail -1) - 600000 ))K /root/fill.most")
		n.WaitFor(t, "an unused image to be collected", "! crictl images | grep busybox")
		for _, image := range append(framework.ControlPlaneComponents(), "pause", "etcd") {
			n.ExpectOutput(t, "crictl inspecti -o go-template --template '{{.status.pinned}}' "+
				"$(crictl images | awk '/\\/"+image+" / {print $3}')", "true")
		}
	})

	n.Subtest(t, "kubelets start on a full disk, and no checkpoint is damaged", func(t *testing.T) {
		const revisions = "bootlet status -o yaml 2>/dev/null | grep -E '^ +(revision|fallbackVersion):' | sort || true"
		before := n.Sh(t, revisions)
		n.Sh(t, framework.AddFlag("kube-scheduler", "--no-such-flag"))
		n.Sh(t, fillDisk)
		for range 2 {
			old := n.Sh(t, "echo "+framework.KubeletPID)
			n.Sh(t, "kill -9 "+old)
			n.WaitFor(t, "the next kubelet", "[ "+framework.KubeletPID+" != "+old+" ]; "+framework.KubeletHealthz)
		}
		n.Sh(t, "rm /root/fill.*; sync")
		n.PowerCycleOffline(t)
		n.WaitFor(t, "the API", "kubectl -n kube-system rollout undo ds/kube-scheduler")
		n.WaitHealthy(t)
		n.ExpectOutput(t, revisions, before)
	})
}
