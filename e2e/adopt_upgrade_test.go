//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	"github.com/bootlet/bootlet/hack/lab"
)

const (
	olderPatch = "1.34.0"
	workloadID = "crictl ps -q --name '^workload$' | grep ."
	// siteFlag sets --v among the flags that kubeadm wrote.
	siteFlag = `sed -i 's/^\(KUBELET_KUBEADM_ARGS="\)\(--v=[^ ]* \)\?/\1%s /' /var/lib/kubelet/kubeadm-flags.env`
)

func TestKubeadmUpgrade(t *testing.T) {
	cp, worker := newKubeadmHost(t, olderPatch), newKubeadmHost(t, olderPatch)
	nodes, newer := []*node{cp, worker}, lab.DefaultVersion()
	cp.sh(t, "kubeadm init --config kubeadm.yaml; "+system+"rollout status deployment/coredns --timeout 4m")
	worker.sh(t, "sed -i s/10.244.0.0/10.244.1.0/ /etc/cni/net.d/*; "+cp.sh(t, "kubeadm token create --print-join-command")+labPreflight)
	cp.apply(t, fixture(t, "adopt-workload.yaml"))
	for _, n := range nodes {
		n.forbidTwoKubelets(t)
		n.await(t, "the workload", workloadID+" && crictl ps -q --name '^kube-proxy$' | grep .")
	}
	cp.keepOutput(t, workloadID)

	story := func(name string, f func(t *testing.T)) {
		t.Helper()
		if !cp.subtest(t, name, f) {
			t.FailNow()
		}
	}
	story("a worker adopts with its own credential, once the cluster has the DaemonSet", func(t *testing.T) {
		cp.keepContainers(t, "bootlet-controller")
		worker.keepContainers(t)
		worker.expectFailure(t, "bootlet adopt", "adopt a control-plane node first")
		cp.change(t, "adopt", true)
		cp.awaitHealthy(t)
		worker.sh(t, plainKubelet)
		worker.change(t, "adopt", true)
		worker.sh(t, "env -u KUBECONFIG bootlet status --wait")
		cp.awaitHealthy(t)
	})

	story("kubeadm upgrades the control plane, and a rollout the kubelets", func(t *testing.T) {
		worker.keepOutput(t, workloadID)
		// kubeadm's test Job waits for `pause -v` to end, and the lab's pause never does.
		cp.sh(t, "kubeadm upgrade apply --yes v"+newer+labPreflight+",CreateJob")
		worker.sh(t, "kubeadm upgrade node"+labPreflight)
		cp.expectOutput(t, "kubectl version | grep Server", "Server Version: v"+newer)
		cp.sh(t, system+"rollout status ds/kube-proxy")
		cp.sh(t, kubelet("upgrade "+newer))
		cp.expectFailure(t, "echo 'imageGCHighThresholdPercent: 200' | "+kubelet("config apply -f -"), worker.Name, "imageGCHighThresholdPercent")
		cp.sh(t, kubelet("config delete"))
		cp.awaitHealthy(t)
		for _, n := range nodes {
			n.expectOutput(t, liveVersion, "Kubernetes v"+newer)
		}
	})

	story("a worker comes back from a power cut on the new kubelet", func(t *testing.T) {
		worker.sh(t, "sync")
		worker.powerCut(t)
		worker.await(t, "the workload", workloadID)
		worker.change(t, "adopt", false)
		worker.expectOutput(t, liveVersion, "Kubernetes v"+newer)
	})

	story("eject with the API up keeps the kubelet that was rolled out", func(t *testing.T) {
		worker.keepContainers(t)
		worker.change(t, "eject", true).expectWarning(t, "keeps its binary")
		worker.sh(t, plainKubelet)
		worker.expectOutput(t, liveVersion+"; "+bootletFiles, "Kubernetes v"+newer)
		cp.awaitHealthy(t)
	})

	story("eject with the API down is finished when it returns", func(t *testing.T) {
		cp.keepContainers(t, "bootlet-controller", "kube-apiserver", "kube-controller-manager", "kube-scheduler")
		cp.sh(t, "mv /etc/kubernetes/manifests/kube-apiserver.yaml /root")
		cp.awaitOutput(t, "the API server to go", "crictl ps -q --name kube-apiserver", "")
		cp.change(t, "eject", true).expectWarning(t, "once the API is back")
		cp.sh(t, plainKubelet)
		cp.change(t, "eject", false)
		cp.sh(t, "mv /root/kube-apiserver.yaml /etc/kubernetes/manifests")
		cp.awaitOutput(t, "the last of bootlet to go", bootletFiles+"; "+nodeMarks+"; "+kubeletPods, "")
		cp.sh(t, plainKubelet)
		cp.expectOutput(t, liveVersion, "Kubernetes v"+newer)
	})
}

func TestAdoptedHostChanges(t *testing.T) {
	n := newKubeadmHost(t, olderPatch)
	newer := lab.DefaultVersion()
	n.sh(t, "sed -i s/"+olderPatch+"/"+newer+"/ kubeadm.yaml; kubeadm init --config kubeadm.yaml --skip-phases addon")
	n.forbidTwoKubelets(t)
	n.apply(t, fixture(t, "adopt-workload.yaml"))
	n.await(t, "the workload", workloadID)
	n.keepContainers(t, "bootlet-controller")
	const maxPods = liveConfig + ` | grep -o '"maxPods":[0-9]*'`

	n.subtest(t, "either command may be killed, and be followed by either", func(t *testing.T) {
		for _, moment := range []string{
			"adopt:[ -e /var/lib/bootlet/node.json ]", "adopt:[ -e " + kubeletDropIns + "zz-bootlet.conf ]", "adopt:[ -e /run/bootlet/kubelet.lock ]",
			"eject:grep -qs ExecStop=- " + kubeletDropIns + "*", "adopt:[ -e /etc/systemd/system/bootlet.service ]", "whole:",
			"eject:grep -qs ExecStop=- " + kubeletDropIns + "*", "whole:", "eject:[ ! -e /etc/systemd/system/bootlet.service ]",
			"whole:", "eject:[ ! -e /var/lib/bootlet/node.json ]",
		} {
			n.sh(t, `IFS=: read -r command when <<<'`+moment+`'
				if [ $command = whole ]; then bootlet adopt; exit; fi
				bootlet $command & while kill -0 $! && ! eval "$when"; do sleep 0.005; done; kill -9 $! || wait $!`)
			n.await(t, "a kubelet after "+moment, "curl -fs 127.0.0.1:10248/healthz")
		}
		n.change(t, "eject", true)
		n.expectOutput(t, bootletFiles+"; "+nodeMarks+"; "+kubeletPods, "")
		n.change(t, "adopt", true)
	})

	n.subtest(t, "a refresh that fails keeps the last proven kubelet", func(t *testing.T) {
		n.sh(t, fmt.Sprintf(siteFlag, "--v=loud"))
		n.change(t, "adopt", false).expectWarning(t, "flags (--v)")
		n.expectFailure(t, "bootlet adopt --refresh", "loud", "keeps its last proven kubelet")
		n.awaitHealthy(t)
	})

	n.subtest(t, "a refresh takes up a new binary, flag and config", func(t *testing.T) {
		n.sh(t, fmt.Sprintf(siteFlag, "--v=1")+"; echo 'maxPods: 77' >>/var/lib/kubelet/config.yaml")
		n.sh(t, "curl -fsSO $BOOTLET_RELEASE_URL/v"+newer+"/bin/linux/amd64/kubelet; install kubelet /usr/local/bin/")
		n.change(t, "adopt", false).expectWarning(t, "binary, flags (--v), config")
		n.change(t, "adopt --refresh", true)
		n.expectOutput(t, liveVersion+"; "+maxPods, "Kubernetes v"+newer+"\n"+`"maxPods":77`)
		if again := n.change(t, "adopt --refresh", false); len(again.Warnings) > 0 {
			t.Errorf("warnings: %q", again.Warnings)
		}
	})

	n.subtest(t, "a refresh never goes back to an older binary", func(t *testing.T) {
		n.sh(t, "curl -fsS -o older $BOOTLET_RELEASE_URL/v"+olderPatch+"/bin/linux/amd64/kubelet; install older /usr/local/bin/kubelet")
		n.change(t, "adopt --refresh", false).expectWarning(t, "is older")
		n.sh(t, "install kubelet /usr/local/bin/")
	})

	n.subtest(t, "the pod makes way when something removes the drop-in", func(t *testing.T) {
		n.sh(t, "rm "+kubeletDropIns+"zz-bootlet.conf; systemctl daemon-reload; systemctl restart kubelet")
		n.await(t, "the plain kubelet", plainKubelet)
		n.await(t, "the pod's reason", system+"get pods -l k8s-app=kubelet -o json | grep 'has lost'")
		n.change(t, "adopt", true)
	})

	n.subtest(t, "a plain kubelet that does not come up leaves the node adopted", func(t *testing.T) {
		n.write(t, kubeletDropIns+"30-broken.conf", "[Service]\nExecStartPre=/bin/grep -q system-kubelet "+kubeletDropIns+"zz-bootlet.conf\n", 0o644)
		n.expectFailure(t, "bootlet eject", "the node stays adopted")
		n.sh(t, "rm "+kubeletDropIns+"30-broken.conf; systemctl daemon-reload")
		n.awaitHealthy(t)
	})

	n.subtest(t, "eject keeps flags and a config that the host's files have lost", func(t *testing.T) {
		n.sh(t, fmt.Sprintf(siteFlag, "--v=loud")+"; sed -i /maxPods/d /var/lib/kubelet/config.yaml")
		n.change(t, "eject", true).expectWarning(t, "keeps its flags (--v), config")
		n.sh(t, plainKubelet)
		n.expectOutput(t, maxPods, `"maxPods":77`)
		n.change(t, "adopt", true)
		n.expectOutput(t, maxPods+"; ls "+kubeletDropIns, `"maxPods":77`+"\nzz-bootlet.conf")
	})
}
