//go:build e2e

package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/bootlet/bootlet/e2e/framework"
	"github.com/bootlet/bootlet/hack/lab"
)

// cisChecks returns a script for each automated check of the CIS Kubernetes Benchmark 1.12, by its number.
// Each succeeds if a control-plane node passes that check. docs/cis.md has the same list.
func cisChecks() map[string]string {
	checks := map[string]string{}
	mode := func(most, paths string) string {
		return fmt.Sprintf(`for file in %s; do mode=$(stat -Lc %%a $file); (( (8#$mode & ~8#%s) == 0 )); done`, paths, most)
	}
	owner := func(who, paths string) string {
		return fmt.Sprintf(`[ "$(stat -Lc %%U:%%G %s | sort -u)" = %s:%[2]s ]`, paths, who)
	}
	for _, file := range []struct{ modeCheck, ownerCheck, paths string }{
		// A DaemonSet has no manifest on the host. Its checkpoint is what can start it there.
		{"1.1.1", "1.1.2", "/{var/lib/bootlet,opt/bootlet/spare}/checkpoints/kube-apiserver.json"},
		{"1.1.3", "1.1.4", "/{var/lib/bootlet,opt/bootlet/spare}/checkpoints/kube-controller-manager.json"},
		{"1.1.5", "1.1.6", "/{var/lib/bootlet,opt/bootlet/spare}/checkpoints/kube-scheduler.json"},
		{"1.1.7", "1.1.8", "/etc/kubernetes/manifests/etcd.yaml"},
		{"1.1.13", "1.1.14", "/etc/kubernetes/{,super-}admin.conf"},
		{"1.1.15", "1.1.16", "/etc/kubernetes/scheduler.conf"},
		{"1.1.17", "1.1.18", "/etc/kubernetes/controller-manager.conf"},
		{"4.1.1", "4.1.2", "/etc/systemd/system/kubelet.service{,.d/*}"},
		{"4.1.5", "4.1.6", "/etc/kubernetes/kubelet.conf"},
		{"4.1.9", "4.1.10", kubeletConfigFile},
	} {
		checks[file.modeCheck], checks[file.ownerCheck] = mode("600", file.paths), owner("root", file.paths)
	}
	checks["1.1.11"], checks["1.1.12"] = mode("700", "/var/lib/etcd"), owner("etcd", "/var/lib/etcd")
	checks["1.1.19"] = owner("root", "$(find /etc/kubernetes/pki)")

	// A pattern must match one of the running program's flags, or with a leading "!" none.
	for program, patterns := range map[string]map[string][]string{
		"kube-apiserver": {
			"1.2.2": {"!token-auth-file"}, "1.2.4": {"kubelet-client-certificate=.", "kubelet-client-key=."},
			"1.2.5": {"kubelet-certificate-authority=."}, "1.2.6": {"authorization-mode=.", "!authorization-mode=.*AlwaysAllow"},
			"1.2.7": {"authorization-mode=.*Node"}, "1.2.8": {"authorization-mode=.*RBAC"},
			"1.2.10": {"!enable-admission-plugins=.*AlwaysAdmit"}, "1.2.12": {"!disable-admission-plugins=.*ServiceAccount"},
			"1.2.13": {"!disable-admission-plugins=.*NamespaceLifecycle"}, "1.2.14": {"enable-admission-plugins=.*NodeRestriction"},
			"1.2.15": {"profiling=false"}, "1.2.16": {"audit-log-path=."}, "1.2.17": {`audit-log-maxage=([3-9]\d|\d{3,})$`},
			"1.2.18": {`audit-log-maxbackup=\d{2,}$`}, "1.2.19": {`audit-log-maxsize=\d{3,}$`}, "1.2.21": {"!service-account-lookup=false"},
			"1.2.22": {"service-account-key-file=."}, "1.2.23": {"etcd-certfile=.", "etcd-keyfile=."},
			"1.2.24": {"tls-cert-file=.", "tls-private-key-file=."}, "1.2.25": {"client-ca-file=."}, "1.2.26": {"etcd-cafile=."},
			"1.2.30": {"service-account-extend-token-expiration=false"},
		},
		"kube-controller-manager": {
			"1.3.2": {"profiling=false"}, "1.3.3": {"use-service-account-credentials=true"}, "1.3.4": {"service-account-private-key-file=."},
			"1.3.5": {"root-ca-file=."}, "1.3.6": {"!feature-gates=.*RotateKubeletServerCertificate=false"}, "1.3.7": {"bind-address=127.0.0.1$"},
		},
		"kube-scheduler": {"1.4.1": {"profiling=false"}, "1.4.2": {"bind-address=127.0.0.1$"}},
		"etcd": {
			"2.1": {"cert-file=.", "key-file=."}, "2.2": {"client-cert-auth=true"}, "2.3": {"!auto-tls(=true)?$"},
			"2.4": {"peer-cert-file=.", "peer-key-file=."}, "2.5": {"peer-client-cert-auth=true"}, "2.6": {"!peer-auto-tls(=true)?$"},
		},
	} {
		for number, all := range patterns {
			checks[number] = fmt.Sprintf("flags=/proc/$(pgrep -xn %.15s)/cmdline", program)
			for _, pattern := range all {
				pattern, absent := strings.CutPrefix(pattern, "!")
				checks[number] += fmt.Sprintf("; [ $(grep -czP '^--%s' $flags) %s 0 ]", pattern, map[bool]string{true: "-eq", false: "-gt"}[absent])
			}
		}
	}
	for number, setting := range map[string]string{
		"4.2.1": `"anonymous":{"enabled":false}`, "4.2.2": `"authorization":{"mode":"Webhook"`, "4.2.3": `"clientCAFile":"/`,
		"4.2.6": `"makeIPTablesUtilChains":true`, "4.2.10": `"rotateCertificates":true`,
	} {
		checks[number] = getKubeletConfig + " | grep -F '" + setting + "'"
	}
	checks["4.3.1"] = `[ "$(ss -Hltn sport 10249 | awk '{ print $4 }')" = 127.0.0.1:10249 ]`
	return checks
}

const kubeletConfigFile = "/run/bootlet/kubelet-config.json"

// expectCISFailures runs every automated check on a control-plane node, and expects just those to fail.
func expectCISFailures(t *testing.T, n *framework.Node, want ...string) {
	t.Helper()
	const automated = 65
	checks := cisChecks()
	var failed []string
	for _, number := range slices.Sorted(maps.Keys(checks)) {
		if n.Run(t, checks[number]).Err != nil {
			failed = append(failed, number)
		}
	}
	t.Logf("%d of %d automated checks pass", len(checks)-len(failed), len(checks))
	if len(checks) != automated || !slices.Equal(failed, want) {
		t.Errorf("of %d checks, %v fail; want %v of %d", len(checks), failed, want, automated)
	}
}

func TestCIS(t *testing.T) {
	const runRoot = "kubectl run root --dry-run=server --image " + lab.BusyboxImage
	n := framework.NewQuickCluster(t)
	n.Subtest(t, "the default fails only the check that limits workloads", func(t *testing.T) {
		expectCISFailures(t, n, "1.2.30")
		n.Sh(t, runRoot)
	})

	n.Subtest(t, "a running cluster changes to the profile, and back", func(t *testing.T) {
		n.Sh(t, framework.Reconfigure("profile: cis"))
		n.WaitHealthy(t)
		expectCISFailures(t, n)
		n.ExpectFailure(t, runRoot, "violates PodSecurity")
		n.Sh(t, framework.Reconfigure("profile: standard")+"; "+runRoot)
	})

	n.Subtest(t, "a new cluster with the profile passes all, and all of bootlet works under it", func(t *testing.T) {
		n.Sh(t, "bootlet reset --yes; bootlet up --config cluster.yaml --profile cis --addons metrics-server,local-storage")
		expectCISFailures(t, n)
		n.ExpectFailure(t, runRoot, "violates PodSecurity")
		n.ExpectFailure(t, "kubectl create service clusterip open --tcp 80 --dry-run=client -o json | "+
			`sed 's/"spec": {/&"externalIPs": ["192.0.2.1"],/' | kubectl create -f -`, "external IPs")
		f := framework.FleetOf(n, n.AddNode(t))
		f.Workers[0].Sh(t, "grep '\"seccompDefault\":true' "+kubeletConfigFile)
		n.Sh(t, framework.SetKubeletArg("--v=1")+"; kubectl -n kube-system rollout restart ds/kube-{apiserver,controller-manager,scheduler}")
		f.WaitForRollout(t)
		n.Sh(t, "kubectl label namespace default pod-security.kubernetes.io/enforce=baseline; kubectl label node $(hostname) store=true")
		n.Sh(t, "kubectl apply -f - <<'END'\n"+framework.Fixture(t, "volume-and-policy.yaml")+"END\nkubectl delete networkpolicy store")
		n.Sh(t, "kubectl rollout status deploy/store")
		f.WaitHealthy(t)
		n.ExpectSurvivesPowerCut(t)
		n.WaitForOutput(t, "both nodes' metrics", "kubectl top nodes --no-headers | grep -vc unknown", "2")
	})
}
