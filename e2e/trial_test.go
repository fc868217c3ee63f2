//go:build e2e

package e2e

import (
	"testing"

	"github.com/bootlet/bootlet/e2e/framework"
	"github.com/bootlet/bootlet/hack/lab"
)

func TestFallbackToPreviousKubelet(t *testing.T) {
	n := framework.NewCluster(t)
	sha := n.Sh(t, "curl -fsS $BOOTLET_RELEASE_URL/v1.34.0/bin/linux/amd64/kubelet.sha256")
	n.Sh(t, "kubectl -n kube-system set env ds/kubelet KUBELET_VERSION=1.34.0 KUBELET_SHA256_AMD64="+sha)
	n.WaitForStatus(t, "the new checkpoint", func(s framework.NodeStatus) bool { return s.Kubelet.FallbackVersion == "1.34.0" })
	n.WaitHealthy(t)

	n.Sh(t, "systemctl stop bootlet kubelet; rm -r {/var/lib/bootlet,/opt/bootlet/spare}/store/"+sha+"; sync")
	n.PowerCycleOffline(t)
	n.WaitForStatus(t, "the revision before it", func(s framework.NodeStatus) bool {
		return s.Kubelet.Seat == "system" && s.Kubelet.Serving && s.Kubelet.Version == lab.DefaultVersion()
	})
	n.StartServices(t, lab.FileServer)
	n.WaitHealthy(t)
}
