//go:build e2e

package e2e

import (
	"testing"

	"github.com/bootlet/bootlet/hack/lab"
)

// setKubeletArg is a script that gives the kubelet DaemonSet one extra flag, in place of any others.
func setKubeletArg(flag string) string {
	return system + `patch ds kubelet --type json -p '[{"op":"add","path":"/spec/template/spec/containers/0/args","value":["` + flag + `"]}]'`
}

func TestKubeletByVersionAndTheOneBeforeIt(t *testing.T) {
	n := newCluster(t)
	sha := n.sh(t, "curl -fsS $BOOTLET_RELEASE_URL/v1.34.0/bin/linux/amd64/kubelet.sha256")
	n.sh(t, system+"set env ds/kubelet KUBELET_VERSION=1.34.0 KUBELET_SHA256_AMD64="+sha)
	n.awaitStatus(t, "the new checkpoint", func(s nodeStatus) bool { return s.Kubelet.FallbackVersion == "1.34.0" })
	n.awaitHealthy(t)

	n.sh(t, "systemctl stop bootlet kubelet; rm -r {/var/lib/bootlet,/opt/bootlet/spare}/store/"+sha+"; sync")
	n.powerCut(t)
	n.awaitStatus(t, "the revision before it", func(s nodeStatus) bool {
		return s.Kubelet.Seat == "system" && s.Kubelet.Serving && s.Kubelet.Version == lab.DefaultVersion()
	})
	n.startServices(t, lab.FileServer)
	n.awaitHealthy(t)
}
