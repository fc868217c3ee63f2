//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/bootlet/bootlet/e2e/framework"
	"github.com/bootlet/bootlet/hack/lab"
)

// TestUsersFilesAndImages starts a cluster from a bundle, with keys that are kept elsewhere and an unusual sandbox image.
func TestUsersFilesAndImages(t *testing.T) {
	n := framework.NewNode(t)
	const assets, sandbox = "/var/lib/bootlet/assets", "registry.lab.test/sandbox:1"
	up := "bootlet up --config /root/cluster.yaml --bundle " + n.MakeBundle(t, lab.DefaultVersion())
	n.Write(t, "/root/cluster.yaml", framework.Fixture(t, "quick-trials.yaml"), 0o644)
	n.Sh(t, "bootlet render --asset-dir /root/vault; chmod 400 /root/vault/tls/ca.key; mkdir -p "+assets+"/tls\n"+
		"ln -s /root/vault/tls/ca.crt /root/vault/tls/ca.key "+assets+"/tls; cp /root/vault/tls/sa.key "+assets+"/tls/root.key")

	n.Subtest(t, "a sandbox image that is not there is named", func(t *testing.T) {
		n.Sh(t, `printf '\n[plugins."io.containerd.cri.v1.images".pinned_images]\nsandbox = "`+sandbox+`"\n' >>/etc/containerd/config.toml`)
		n.Sh(t, "systemctl restart containerd")
		n.WaitFor(t, "containerd", "crictl info")
		n.ExpectFailure(t, up+" --timeout 30s", "cannot start a pod", sandbox, "set its sandbox image to")
	})

	n.Subtest(t, "up then resumes, and copies only the keys that the cluster needs", func(t *testing.T) {
		n.Sh(t, `ctr -n k8s.io images tag "$(ctr -n k8s.io images ls -q | grep -m1 /pause:)" `+sandbox)
		t.Log(n.Sh(t, up))
		n.Sh(t, "test -L "+assets+"/tls/ca.key; test ! -e /etc/kubernetes/pki/root.key")
		n.ExpectOutput(t, "crictl pods -q --name bootlet-job", "")
	})

	n.Subtest(t, "diagnose replaces only its own archive", func(t *testing.T) {
		n.ExpectFailure(t, "bootlet diagnose --archive /root/cluster.yaml", "exists and is not an archive")
		n.Sh(t, "for run in 1 2; do bootlet diagnose --archive /root/support.tar.gz; done")
	})

	n.Subtest(t, "a rollout continues after a failed pull", func(t *testing.T) {
		const image = "registry.lab.test/late-pause:1"
		n.Sh(t, "kubectl -n kube-system set image ds/kubelet kubelet="+image)
		n.WaitFor(t, "the failed pull", "kubectl -n kube-system get pods -l k8s-app=kubelet | grep -E 'ErrImagePull|ImagePullBackOff'")
		if status := n.Sh(t, "bootlet kubelet status -o json"); strings.Contains(status, `"Failed"`) {
			t.Fatal(status)
		}
		n.Sh(t, "ctr -n k8s.io images tag "+sandbox+" "+image)
		n.Sh(t, "bootlet kubelet status --wait")
	})
}
