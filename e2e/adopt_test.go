//go:build e2e

package e2e

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/bootlet/bootlet/hack/lab"
)

const (
	kubeletDropIns = "/etc/systemd/system/kubelet.service.d/"
	// labPreflight excuses a node with no kernel config to verify, and with the machine's swap.
	labPreflight = " --ignore-preflight-errors SystemVerification,Swap"
	// plainKubelet succeeds while a healthy kubelet is the unit's main process.
	plainKubelet = `[ ` + seated + ` = ` + systemRunner + ` ] && curl -fs 127.0.0.1:10248/healthz`
	// bootletFiles lists all that an adoption may put on a host, and hostUnits what it must leave as it is.
	bootletFiles = "find /opt /var/lib /run /etc/systemd /sys/fs/cgroup -maxdepth 4 -iname '*bootlet*' -not -path '/run/systemd/*' 2>/dev/null || true"
	hostUnits    = "systemctl cat kubelet; sha256sum /usr/local/bin/kubelet"
	nodeMarks    = `kubectl get nodes -o json | grep -e '"bootlet.io/' -e '"SelfHostedKubelet"' -e '"KubeletConfigOK"' || true`
	kubeletPods  = system + "get pods -l k8s-app=kubelet -o name"
	liveConfig   = "kubectl get --raw /api/v1/nodes/$(hostname)/proxy/configz"
	// liveVersion asks under another name, so that the question is not taken for a second kubelet.
	liveVersion = "/proc/" + seated + "/exe --version"
)

// newKubeadmHost is a node that is ready for kubeadm.
func newKubeadmHost(t *testing.T, version string) *node {
	t.Helper()
	n := newNode(t)
	n.sh(t, "BOOTLET_KUBERNETES_VERSION="+version+"\n"+lab.KubeadmInstall)
	return n
}

type adoptResult struct {
	Changed, DryRun bool
	Version         string
	Steps, Warnings []string
}

// change runs adopt or eject, and checks whether it says that it has changed anything.
func (n *node) change(t *testing.T, command string, changed bool) adoptResult {
	t.Helper()
	r := n.run(t, "bootlet "+command+" -o json")
	must(t, r.err)
	t.Log(r.stderr)
	var result adoptResult
	must(t, json.Unmarshal([]byte(r.stdout), &result))
	if result.Changed != changed || changed != (len(result.Steps) > 0) {
		t.Errorf("want changed: %t from %s", changed, r)
	}
	return result
}

func (r adoptResult) expectWarning(t *testing.T, text string) {
	t.Helper()
	if !slices.ContainsFunc(r.Warnings, func(warning string) bool { return strings.Contains(warning, text) }) {
		t.Errorf("no warning of %q among %q", text, r.Warnings)
	}
}

func TestCoreAdopt(t *testing.T) {
	n := newKubeadmHost(t, lab.DefaultVersion())
	n.expectFailure(t, "bootlet adopt", "runs no kubelet")
	// A host as people have them: a proxy, a flag and a config drop-in of their own.
	n.write(t, kubeletDropIns+"20-site.conf", fixture(t, "adopt-site.conf"), 0o644)
	n.write(t, "/etc/kubernetes/kubelet.d/10-site.conf", fixture(t, "adopt-kubelet.yaml"), 0o644)
	n.sh(t, "systemctl daemon-reload; kubeadm init --config kubeadm.yaml --skip-phases addon/coredns")
	n.forbidTwoKubelets(t)
	n.await(t, "the default account", "kubectl get serviceaccount default")
	n.apply(t, fixture(t, "web.yaml"))
	n.sh(t, "kubectl wait --for condition=Ready pod --all --timeout 4m; "+system+"rollout status ds/kube-proxy")
	n.keepContainers(t, "bootlet-controller")
	n.keepOutput(t, hostUnits)
	config := n.sh(t, liveConfig)
	const ownSettings = "grep -qz '^HTTPS_PROXY=http://127.0.0.1:9$' /proc/" + seated + "/environ; grep -qz '^--max-pods=99$' /proc/" + seated + "/cmdline"

	n.subtest(t, "a dry run and a refusal change nothing", func(t *testing.T) {
		n.keepOutput(t, "echo "+seated)
		n.change(t, "adopt --dry-run", true).expectWarning(t, "Ansible")
		n.change(t, "eject", false)
		n.sh(t, "cp -p /var/lib/kubelet/config.yaml /tmp; echo 'healthzPort: 10300' >>/var/lib/kubelet/config.yaml")
		n.expectFailure(t, "bootlet adopt", "healthzPort is 10300", "has changed since the kubelet started")
		n.sh(t, "cp -p /tmp/config.yaml /var/lib/kubelet")
		n.expectOutput(t, bootletFiles+"; "+system+"get ds,role -l bootlet.io/adopted -o name", "")
	})

	n.subtest(t, "a kubelet that does not come up puts the host back", func(t *testing.T) {
		n.expectFailure(t, "mkdir -p /run/bootlet/kubelet.lock; bootlet adopt", "does not come up under bootlet", "the host was put back")
		n.sh(t, plainKubelet)
		n.expectOutput(t, bootletFiles+"; "+nodeMarks, "")
	})

	if !n.subtest(t, "the pod's kubelet is the one that the host had", func(t *testing.T) {
		n.change(t, "adopt", true)
		if k := n.status(t).Kubelet; k.Seat != "pod" || !k.Proven || !k.FallbackReady {
			t.Errorf("the seat is %+v", k)
		}
		n.sh(t, ownSettings)
		n.expectOutput(t, liveConfig, config)
		n.expectOutput(t, "grep -o '\"sha256\"' /var/lib/bootlet/kubelet.json | wc -l", "2") // the file's, and one revision's
		n.expectOutput(t, system+"get ds kubelet -o jsonpath={..image}", "registry.k8s.io/pause:3.10.1")
		n.awaitHealthy(t)
		n.expectOutput(t, "journalctl -u bootlet -o cat | grep -i -e forbidden -e level=ERROR || true", "")
	}) {
		return
	}

	n.subtest(t, "doing it again changes nothing, and reset refuses", func(t *testing.T) {
		n.keepOutput(t, "echo "+seated+"; systemctl show -P MainPID bootlet")
		if again := n.change(t, "adopt --refresh", false); len(again.Warnings) != 1 {
			t.Errorf("want only the warning of Ansible, got %q", again.Warnings)
		}
		n.change(t, "eject --dry-run", true)
		n.expectFailure(t, "bootlet reset --yes", "bootlet eject")
	})

	n.subtest(t, "the system kubelet stands in for a killed one", func(t *testing.T) {
		n.sh(t, "kill -9 "+seated)
		n.awaitStatus(t, "the fallback", func(s nodeStatus) bool { return s.Kubelet.Fallbacks == 1 && s.Kubelet.Serving })
		n.sh(t, ownSettings)
		n.awaitHealthy(t)
	})

	n.subtest(t, "eject leaves a plain kubelet and nothing else", func(t *testing.T) {
		if result := n.change(t, "eject", true); len(result.Warnings) > 0 {
			t.Errorf("warnings: %q", result.Warnings)
		}
		n.sh(t, plainKubelet+"; "+ownSettings)
		n.expectOutput(t, bootletFiles+"; "+nodeMarks+"; "+kubeletPods, "")
		n.change(t, "eject", false)
		n.sh(t, "bootlet status")
	})
}
