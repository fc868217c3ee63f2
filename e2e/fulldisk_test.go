//go:build e2e

package e2e

import (
	"testing"

	"github.com/bootlet/bootlet/hack/lab"
)

// fillDisk takes every block. The blocks are only reserved, so the machine's own disk does not fill.
const fillDisk = `for size in 1G 64M 1M 4K; do
		while fallocate -l $size $(mktemp /root/fill.XXXXXXXX) 2>/dev/null; do :; done
	done; ! head -c 8192 /dev/zero >/root/fill.last`

func TestFullDisk(t *testing.T) {
	n := newCluster(t)
	n.stopServices(t, lab.Registry, lab.FileServer)

	n.subtest(t, "collection spares pause and the images of checkpoints", func(t *testing.T) {
		n.sh(t, "fallocate -l $(( $(df --output=avail / | tail -1) - 600000 ))K /root/fill.most")
		n.await(t, "an unused image to be collected", "! crictl images | grep busybox")
		for _, image := range append(controlPlane(), "pause", "etcd") {
			n.expectOutput(t, "crictl inspecti -o go-template --template '{{.status.pinned}}' $(crictl images | awk '/\\/"+image+" / {print $3}')", "true")
		}
	})

	n.subtest(t, "a full disk keeps no kubelet from starting, and spoils no checkpoint", func(t *testing.T) {
		const revisions = "bootlet status -o yaml 2>/dev/null | grep -E '^ +(revision|fallbackVersion):' | sort || true"
		before := n.sh(t, revisions)
		n.sh(t, addFlag("kube-scheduler", "--no-such-flag"))
		n.sh(t, fillDisk)
		for range 2 {
			old := n.sh(t, "echo "+seated)
			n.sh(t, "kill -9 "+old)
			n.await(t, "the next kubelet", "[ "+seated+" != "+old+" ]; "+kubeletAnswers)
		}
		n.sh(t, "rm /root/fill.*; sync")
		n.powerCut(t)
		n.await(t, "the API", system+"rollout undo ds/kube-scheduler")
		n.awaitHealthy(t)
		n.expectOutput(t, revisions, before)
	})
}
