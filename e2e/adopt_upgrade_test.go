//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	"github.com/bootlet/bootlet/e2e/framework"
	"github.com/bootlet/bootlet/hack/lab"
)

const (
	olderPatch = "1.34.0"
	workloadID = "crictl ps -q --name '^workload$' | grep ."
	// siteFlag sets --v among the flags that kubeadm wrote.
	siteFlag = `sed -i 's/^\(KUBELET_KUBEADM_ARGS="\)\(--v=[^ ]* \)\?/\1%s /' /var/lib/kubelet/kubeadm-flags.env`
)

func TestKubeadmUpgrade(t *testing.T) {
	cp, worker := framework.NewKubeadmHost(t, olderPatch), framework.NewKubeadmHost(t, olderPatch)
	nodes, newer := []*framework.Node{cp, worker}, lab.DefaultVersion()
	cp.Sh(t, "kubeadm init --config kubeadm.yaml; kubectl -n kube-system rollout status deployment/coredns --timeout 4m")
	worker.Sh(t, "sed -i s/10.244.0.0/10.244.1.0/ /etc/cni/net.d/*; "+cp.Sh(t, "kubeadm token create --print-join-command")+labPreflight)
	cp.Apply(t, framework.Fixture(t, "adopt-workload.yaml"))
	for _, n := range nodes {
		n.ForbidTwoKubelets(t)
		n.WaitFor(t, "the workload", workloadID+" && crictl ps -q --name '^kube-proxy$' | grep .")
	}
	cp.ForbidChange(t, workloadID)

	mustPass := func(name string, f func(t *testing.T)) {
		t.Helper()
		if !cp.Subtest(t, name, f) {
			t.FailNow()
		}
	}
	mustPass("a worker adopts with its own credential, once the cluster has the DaemonSet", func(t *testing.T) {
		cp.ForbidRestarts(t, "bootlet-controller")
		worker.ForbidRestarts(t)
		worker.ExpectFailure(t, "bootlet adopt", "adopt a control-plane node first")
		adoptOrEject(t, cp, "adopt", true)
		cp.WaitHealthy(t)
		worker.Sh(t, plainKubelet)
		adoptOrEject(t, worker, "adopt", true)
		worker.Sh(t, "env -u KUBECONFIG bootlet status --wait")
		cp.WaitHealthy(t)
	})

	mustPass("kubeadm upgrades the control plane, and a rollout the kubelets", func(t *testing.T) {
		worker.ForbidChange(t, workloadID)
		// kubeadm's test Job waits for `pause -v` to end, and the lab's pause never does.
		cp.Sh(t, "kubeadm upgrade apply --yes v"+newer+labPreflight+",CreateJob")
		worker.Sh(t, "kubeadm upgrade node"+labPreflight)
		cp.ExpectOutput(t, "kubectl version | grep Server", "Server Version: v"+newer)
		cp.Sh(t, "kubectl -n kube-system rollout status ds/kube-proxy")
		cp.Sh(t, framework.KubeletCommand("upgrade "+newer))
		cp.ExpectFailure(t, "echo 'imageGCHighThresholdPercent: 200' | "+framework.KubeletCommand("config apply -f -"),
			worker.Name, "imageGCHighThresholdPercent")
		cp.ExpectFailure(t, "echo 'podPidsLimit: 30' | "+framework.KubeletCommand("config apply -f -"), "pod-processes fails")
		cp.Sh(t, framework.KubeletCommand("config delete"))
		cp.WaitHealthy(t)
		for _, n := range nodes {
			n.ExpectOutput(t, liveVersion, "Kubernetes v"+newer)
		}
	})

	mustPass("a worker comes back from a power cut on the new kubelet", func(t *testing.T) {
		worker.Sh(t, "sync")
		worker.PowerCycleOffline(t)
		worker.WaitFor(t, "the workload", workloadID)
		adoptOrEject(t, worker, "adopt", false)
		worker.ExpectOutput(t, liveVersion, "Kubernetes v"+newer)
	})

	mustPass("eject with the API up keeps the kubelet that was rolled out", func(t *testing.T) {
		worker.ForbidRestarts(t)
		adoptOrEject(t, worker, "eject", true).expectWarning(t, "keeps its binary")
		worker.Sh(t, plainKubelet)
		worker.ExpectOutput(t, liveVersion+"; "+bootletFiles, "Kubernetes v"+newer)
		cp.WaitHealthy(t)
	})

	mustPass("eject with the API down is finished when it returns", func(t *testing.T) {
		cp.ForbidRestarts(t, "bootlet-controller", "kube-apiserver", "kube-controller-manager", "kube-scheduler")
		cp.Sh(t, "mv /etc/kubernetes/manifests/kube-apiserver.yaml /root")
		cp.WaitForOutput(t, "the API server to go", "crictl ps -q --name kube-apiserver", "")
		adoptOrEject(t, cp, "eject", true).expectWarning(t, "once the API is back")
		cp.Sh(t, plainKubelet)
		adoptOrEject(t, cp, "eject", false)
		cp.Sh(t, "mv /root/kube-apiserver.yaml /etc/kubernetes/manifests")
		cp.WaitForOutput(t, "bootlet's remaining files and objects to go", bootletFiles+"; "+nodeMetadata+"; "+kubeletPods, "")
		cp.Sh(t, plainKubelet)
		cp.ExpectOutput(t, liveVersion, "Kubernetes v"+newer)
	})
}

func TestAdoptedHostChanges(t *testing.T) {
	n := framework.NewKubeadmHost(t, olderPatch)
	newer := lab.DefaultVersion()
	n.Sh(t, "sed -i s/"+olderPatch+"/"+newer+"/ kubeadm.yaml; kubeadm init --config kubeadm.yaml --skip-phases addon")
	n.ForbidTwoKubelets(t)
	n.Apply(t, framework.Fixture(t, "adopt-workload.yaml"))
	n.WaitFor(t, "the workload", workloadID)
	n.ForbidRestarts(t, "bootlet-controller")
	const maxPods = liveConfig + ` | grep -o '"maxPods":[0-9]*'`

	n.Subtest(t, "either command may be killed, and be followed by either", func(t *testing.T) {
		for _, moment := range []string{
			"adopt:[ -e /var/lib/bootlet/node.json ]", "adopt:[ -e " + kubeletDropIns + "zz-bootlet.conf ]",
			"adopt:[ -e /run/bootlet/kubelet.lock ]",
			"eject:grep -qs ExecStop=- " + kubeletDropIns + "*", "adopt:[ -e /etc/systemd/system/bootlet.service ]", "whole:",
			"eject:grep -qs ExecStop=- " + kubeletDropIns + "*", "whole:", "eject:[ ! -e /etc/systemd/system/bootlet.service ]",
			"whole:", "eject:[ ! -e /var/lib/bootlet/node.json ]",
		} {
			n.Sh(t, `IFS=: read -r command when <<<'`+moment+`'
				if [ $command = whole ]; then bootlet adopt; exit; fi
				bootlet $command & while kill -0 $! && ! eval "$when"; do sleep 0.005; done; kill -9 $! || wait $!`)
			n.WaitFor(t, "a kubelet after "+moment, "curl -fs 127.0.0.1:10248/healthz")
		}
		adoptOrEject(t, n, "eject", true)
		n.ExpectOutput(t, bootletFiles+"; "+nodeMetadata+"; "+kubeletPods, "")
		adoptOrEject(t, n, "adopt", true)
	})

	n.Subtest(t, "a refresh that fails keeps the last proven kubelet", func(t *testing.T) {
		n.Sh(t, fmt.Sprintf(siteFlag, "--v=loud"))
		adoptOrEject(t, n, "adopt", false).expectWarning(t, "flags (--v)")
		n.ExpectFailure(t, "bootlet adopt --refresh", "loud", "keeps its last proven kubelet")
		n.WaitHealthy(t)
	})

	n.Subtest(t, "a refresh picks up a new binary, flag and config", func(t *testing.T) {
		n.Sh(t, fmt.Sprintf(siteFlag, "--v=1")+"; echo 'maxPods: 77' >>/var/lib/kubelet/config.yaml")
		n.Sh(t, "curl -fsSO $BOOTLET_RELEASE_URL/v"+newer+"/bin/linux/amd64/kubelet; install kubelet /usr/local/bin/")
		adoptOrEject(t, n, "adopt", false).expectWarning(t, "binary, flags (--v), config")
		adoptOrEject(t, n, "adopt --refresh", true)
		n.ExpectOutput(t, liveVersion+"; "+maxPods, "Kubernetes v"+newer+"\n"+`"maxPods":77`)
		if again := adoptOrEject(t, n, "adopt --refresh", false); len(again.Warnings) > 0 {
			t.Errorf("warnings: %q", again.Warnings)
		}
	})

	n.Subtest(t, "a refresh never goes back to an older binary", func(t *testing.T) {
		n.Sh(t, "curl -fsS -o older $BOOTLET_RELEASE_URL/v"+olderPatch+"/bin/linux/amd64/kubelet; install older /usr/local/bin/kubelet")
		adoptOrEject(t, n, "adopt --refresh", false).expectWarning(t, "is older")
		n.Sh(t, "install kubelet /usr/local/bin/")
	})

	n.Subtest(t, "the pod gives up the seat when something removes the drop-in", func(t *testing.T) {
		n.Sh(t, "rm "+kubeletDropIns+"zz-bootlet.conf; systemctl daemon-reload; systemctl restart kubelet")
		n.WaitFor(t, "the plain kubelet", plainKubelet)
		n.WaitFor(t, "the pod's reason", "kubectl -n kube-system get pods -l k8s-app=kubelet -o json | grep 'has lost'")
		adoptOrEject(t, n, "adopt", true)
	})

	n.Subtest(t, "a plain kubelet that does not come up leaves the node adopted", func(t *testing.T) {
		n.Write(t, kubeletDropIns+"30-broken.conf",
			"[Service]\nExecStartPre=/bin/grep -q system-kubelet "+kubeletDropIns+"zz-bootlet.conf\n", 0o644)
		n.ExpectFailure(t, "bootlet eject", "the node stays adopted")
		n.Sh(t, "rm "+kubeletDropIns+"30-broken.conf; systemctl daemon-reload")
		n.WaitHealthy(t)
	})

	n.Subtest(t, "eject keeps flags and a config that the host's files have lost", func(t *testing.T) {
		n.Sh(t, fmt.Sprintf(siteFlag, "--v=loud")+"; sed -i /maxPods/d /var/lib/kubelet/config.yaml")
		adoptOrEject(t, n, "eject", true).expectWarning(t, "keeps its flags (--v), config")
		n.Sh(t, plainKubelet)
		n.ExpectOutput(t, maxPods, `"maxPods":77`)
		adoptOrEject(t, n, "adopt", true)
		n.ExpectOutput(t, maxPods+"; ls "+kubeletDropIns, `"maxPods":77`+"\nzz-bootlet.conf")
	})
}
