//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	"github.com/bootlet/bootlet/e2e/framework"
)

const pkiDigest = "cat " + framework.AssetDir + "/tls/{ca.crt,ca.key,sa.key,encryption.yaml,apiserver.crt,etcd/ca.key} | sha256sum"

func bootstrapSteps() []string {
	return []string{"Render", "Install", "Start the temporary", "Apply", "Pivot", "Remove the temporary", "Check the cluster"}
}

// killUp returns a script that kills `bootlet up` just after a step has begun. It fails if that step never begins.
func killUp(step string) string {
	return fmt.Sprintf(`exec 3< <(exec bootlet up 2>&1); up=$!
		while read -r line <&3; do
			echo "$line"
			[[ $line != "• %s"* ]] || { sleep 0.03; kill -9 $up || true; exit; }
		done
		exit 1`, step)
}

func TestKilledBootstrapResumes(t *testing.T) {
	n := framework.NewNode(t)
	n.ForbidTwoKubelets(t)
	var keys string
	for i, step := range bootstrapSteps() {
		n.Sh(t, killUp(step))
		if i == 1 {
			keys = n.Sh(t, pkiDigest)
		}
	}
	n.Sh(t, "bootlet up; bootlet status")
	n.ExpectOutput(t, pkiDigest, keys)
	n.ExpectOutput(t, framework.ListStaticPods, "etcd.yaml")
}

func TestBootstrapResumesAfterPowerCuts(t *testing.T) {
	n := framework.NewNode(t)
	n.ForbidTwoKubelets(t)
	for _, step := range bootstrapSteps() {
		n.Sh(t, killUp(step))
		n.CutPower(t)
		n.Boot(t)
		if step == "Start the temporary" {
			// A power cut during a Service's creation leaves this state. That moment is too short to hit with a real one.
			n.Sh(t, killUp("Apply"))
			n.Sh(t, "kubectl -n kube-system delete service kube-dns --ignore-not-found")
			n.Apply(t, framework.Fixture(t, "orphaned-address.yaml"))
		}
	}
	n.Sh(t, "bootlet up; bootlet status")
	n.ExpectOutput(t, framework.ListStaticPods, "etcd.yaml")
	n.StartWeb(t)
}

// TestBootstrapFailsFastAndResumes checks that each failure shows the component's own error, which a run that only timed
// out would not, and that `up` succeeds once the cause is fixed.
func TestBootstrapFailsFastAndResumes(t *testing.T) {
	n := framework.NewNode(t)
	n.ExpectFailure(t, "bootlet up --image-repository registry.lab.test/nothing", "cannot pull", "imageRepository")
	const config, restart = " /etc/containerd/config.toml", "; systemctl restart containerd; until crictl info; do sleep .2; done"
	n.Sh(t, `echo -e '[plugins."io.containerd.cri.v1.images".pinned_images]\nsandbox = "registry.k8s.io/no-pause:1"' >>`+config+restart)
	n.ExpectFailure(t, "bootlet up --image-repository registry.k8s.io", "cannot start a pod", "no-pause", "sandbox image")
	n.Sh(t, "sed -i /no-pause/d"+config+restart)
	// Only the programs themselves can tell that these values are wrong.
	n.ExpectFailure(t, "bootlet up --kubelet-arg=--tls-min-version=none", "the kubelet cannot start", "unknown tls version")
	n.ExpectFailure(t, "bootlet up --apiserver-arg=--tls-min-version=none", "kube-apiserver cannot start", "unknown tls version", "apiServer")
	n.Sh(t, "bootlet up --apiserver-arg=--v=1; bootlet status")
}
