//go:build e2e

package e2e

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/bootlet/bootlet/e2e/framework"
	"github.com/bootlet/bootlet/hack/lab"
)

const (
	kubeletDropIns = "/etc/systemd/system/kubelet.service.d/"
	// labPreflight makes kubeadm accept a lab node, which has no kernel config to verify and sees the machine's swap.
	labPreflight = " --ignore-preflight-errors SystemVerification,Swap"
	// plainKubelet succeeds while a healthy kubelet is the unit's main process.
	plainKubelet = `[ ` + framework.KubeletPID + ` = ` + framework.SystemRunnerPID + ` ] && curl -fs 127.0.0.1:10248/healthz`
	// bootletFiles lists every file that an adoption may put on a host. hostUnits prints what it must not change.
	bootletFiles = "find /opt /var/lib /run /etc/systemd /sys/fs/cgroup -maxdepth 4 -iname '*bootlet*' " +
		"-not -path '/run/systemd/*' 2>/dev/null || true"
	hostUnits    = "systemctl cat kubelet; sha256sum /usr/local/bin/kubelet"
	nodeMetadata = `kubectl get nodes -o json | grep -e '"bootlet.io/' -e '"SelfHostedKubelet"' -e '"KubeletConfigOK"' || true`
	kubeletPods  = "kubectl -n kube-system get pods -l k8s-app=kubelet -o name"
	liveConfig   = "kubectl get --raw /api/v1/nodes/$(hostname)/proxy/configz"
	// liveVersion prints the running kubelet's version. The process is named exe, so it is not counted as a second kubelet.
	liveVersion = "/proc/" + framework.KubeletPID + "/exe --version"
)

type adoptResult struct {
	Changed, DryRun bool
	Version         string
	Steps, Warnings []string
}

// adoptOrEject runs one of those commands, and checks that it reports a change exactly if changed is set.
func adoptOrEject(t *testing.T, n *framework.Node, command string, changed bool) adoptResult {
	t.Helper()
	r := n.Run(t, "bootlet "+command+" -o json")
	framework.Must(t, r.Err)
	t.Log(r.Stderr)
	var result adoptResult
	framework.Must(t, json.Unmarshal([]byte(r.Stdout), &result))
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
	n := framework.NewKubeadmHost(t, lab.DefaultVersion())
	n.ExpectFailure(t, "bootlet adopt", "runs no kubelet")
	// The host has a proxy, a flag and a config drop-in of its own, as real hosts do.
	n.Write(t, kubeletDropIns+"20-site.conf", framework.Fixture(t, "adopt-site.conf"), 0o644)
	n.Write(t, "/etc/kubernetes/kubelet.d/10-site.conf", framework.Fixture(t, "adopt-kubelet.yaml"), 0o644)
	n.Sh(t, "systemctl daemon-reload; kubeadm init --config kubeadm.yaml --skip-phases addon/coredns")
	n.ForbidTwoKubelets(t)
	n.WaitFor(t, "the default account", "kubectl get serviceaccount default")
	n.Apply(t, framework.Fixture(t, "web.yaml"))
	n.Sh(t, "kubectl wait --for condition=Ready pod --all --timeout 4m; kubectl -n kube-system rollout status ds/kube-proxy")
	n.ForbidRestarts(t, "bootlet-controller")
	n.ForbidChange(t, hostUnits)
	config := n.Sh(t, liveConfig)
	const ownSettings = "grep -qz '^HTTPS_PROXY=http://127.0.0.1:9$' /proc/" + framework.KubeletPID + "/environ; " +
		"grep -qz '^--max-pods=99$' /proc/" + framework.KubeletPID + "/cmdline"

	n.Subtest(t, "a dry run and a refusal change nothing", func(t *testing.T) {
		n.ForbidChange(t, "echo "+framework.KubeletPID)
		adoptOrEject(t, n, "adopt --dry-run", true).expectWarning(t, "Ansible")
		adoptOrEject(t, n, "eject", false)
		n.Sh(t, "cp -p /var/lib/kubelet/config.yaml /tmp; echo 'healthzPort: 10300' >>/var/lib/kubelet/config.yaml")
		n.ExpectFailure(t, "bootlet adopt", "healthzPort is 10300", "has changed since the kubelet started")
		n.Sh(t, "cp -p /tmp/config.yaml /var/lib/kubelet")
		n.ExpectOutput(t, bootletFiles+"; kubectl -n kube-system get ds,role -l bootlet.io/adopted -o name", "")
	})

	n.Subtest(t, "adopt rolls back if the kubelet does not come up", func(t *testing.T) {
		n.ExpectFailure(t, "mkdir -p /run/bootlet/kubelet.lock; bootlet adopt", "does not come up under bootlet", "the host was put back")
		n.Sh(t, plainKubelet)
		n.ExpectOutput(t, bootletFiles+"; "+nodeMetadata, "")
	})

	if !n.Subtest(t, "the pod's kubelet is the one that the host had", func(t *testing.T) {
		adoptOrEject(t, n, "adopt", true)
		if k := n.Status(t).Kubelet; k.Seat != "pod" || !k.Proven || !k.FallbackReady {
			t.Errorf("the seat is %+v", k)
		}
		n.Sh(t, ownSettings)
		n.ExpectOutput(t, liveConfig, config)
		n.ExpectOutput(t, "grep -o '\"sha256\"' /var/lib/bootlet/kubelet.json | wc -l", "2") // the file's, and one revision's
		n.ExpectOutput(t, "kubectl -n kube-system get ds kubelet -o jsonpath={..image}", "registry.k8s.io/pause:3.10.1")
		n.WaitHealthy(t)
		n.ExpectOutput(t, "journalctl -u bootlet -o cat | grep -i -e forbidden -e level=ERROR || true", "")
	}) {
		return
	}

	n.Subtest(t, "doing it again changes nothing, and reset refuses", func(t *testing.T) {
		n.ForbidChange(t, "echo "+framework.KubeletPID+"; systemctl show -P MainPID bootlet")
		if again := adoptOrEject(t, n, "adopt --refresh", false); len(again.Warnings) != 0 {
			t.Errorf("want no warning from a refresh, got %q", again.Warnings)
		}
		adoptOrEject(t, n, "eject --dry-run", true)
		n.ExpectFailure(t, "bootlet reset --yes", "bootlet eject")
	})

	n.Subtest(t, "the system kubelet takes over from a killed one", func(t *testing.T) {
		n.Sh(t, "kill -9 "+framework.KubeletPID)
		n.WaitForStatus(t, "the fallback", func(s framework.NodeStatus) bool { return s.Kubelet.Fallbacks == 1 && s.Kubelet.Serving })
		n.Sh(t, ownSettings)
		n.WaitHealthy(t)
	})

	n.Subtest(t, "eject leaves a plain kubelet and nothing else", func(t *testing.T) {
		if result := adoptOrEject(t, n, "eject", true); len(result.Warnings) > 0 {
			t.Errorf("warnings: %q", result.Warnings)
		}
		n.Sh(t, plainKubelet+"; "+ownSettings)
		n.ExpectOutput(t, bootletFiles+"; "+nodeMetadata+"; "+kubeletPods, "")
		adoptOrEject(t, n, "eject", false)
		n.Sh(t, "bootlet status")
	})
}
