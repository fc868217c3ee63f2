//go:build e2e

package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/bootlet/bootlet/assets"
	"github.com/bootlet/bootlet/hack/lab"
)

const (
	// restrictedLabel is a script that only an API server without NodeRestriction lets pass.
	restrictedLabel = asNode + "label node $(hostname) node-restriction.kubernetes.io/trusted=yes"
	// verifyPulls turns on in 1.34 what later kubelets do by default.
	verifyPulls      = "  extraArgs: [--feature-gates=KubeletEnsureSecretPulledImages=true]\n"
	keeperCheckpoint = "/var/lib/bootlet/checkpoints/keeper.json"
)

func TestSafeDefaults(t *testing.T) {
	n := newMember(t)
	const plugin = "apiServer: {extraArgs: [--enable-admission-plugins=LimitPodHardAntiAffinityTopology]}\n"
	n.write(t, "/root/cluster.yaml", fixture(t, "quick-trials.yaml")+verifyPulls+plugin, 0o644)

	n.subtest(t, "a dry run finds a misspelt flag and a missing file", func(t *testing.T) {
		n.expectFailure(t, "bootlet up --dry-run --scheduler-arg=--profilng=false", "write --profiling")
		n.expectFailure(t, "bootlet up --dry-run --apiserver-arg=--token-auth-file=/etc/kubernetes/pki/tokens.csv", "tokens.csv does not exist")
	})
	n.sh(t, "bootlet up --config /root/cluster.yaml")

	n.subtest(t, "a plugin of the user's adds to NodeRestriction", func(t *testing.T) {
		n.expectFailure(t, restrictedLabel, "not allowed")
	})

	n.subtest(t, "a backup is made unasked", func(t *testing.T) {
		n.await(t, "the first one", "bootlet backup verify /var/backups/bootlet/bootlet-*.tar")
	})

	n.subtest(t, "one eviction signal leaves the others", func(t *testing.T) {
		n.sh(t, "echo 'evictionHard: {memory.available: 200Mi}' | "+kubelet("config apply -f -"))
		const thresholds = `kubectl get --raw /api/v1/nodes/$(hostname)/proxy/configz | grep -o '"evictionHard":{[^}]*}'`
		n.expectOutput(t, thresholds, `"evictionHard":{"imagefs.available":"15%","imagefs.inodesFree":"5%",`+
			`"memory.available":"200Mi","nodefs.available":"10%","nodefs.inodesFree":"5%"}`)
	})

	n.subtest(t, "the tables have the programs' flags", func(t *testing.T) { n.expectNoFlagMissing(t, lab.DefaultVersion()) })

	n.subtest(t, "an image that needs a pull secret is not reported as checkpointed", func(t *testing.T) {
		n.sh(t, "crictl rmi registry.lab.test/busybox:1")
		n.sh(t, system+"create secret docker-registry pull --docker-server registry.lab.test --docker-username a --docker-password b")
		n.apply(t, strings.Replace(fixture(t, "keeper.yaml"), "      containers:", "      imagePullSecrets: [{name: pull}]\n      containers:", 1))
		n.await(t, "a verdict", system+"get events --field-selector reason=CannotCheckpoint | grep 'pull secret' || test -e "+keeperCheckpoint)
		n.sh(t, "test ! -e "+keeperCheckpoint)

		n.sh(t, system+`patch ds keeper --type json -p '[{"op": "remove", "path": "/spec/template/spec/imagePullSecrets"}]'`)
		n.await(t, "the checkpoint of an image that every pod may use", "test -e "+keeperCheckpoint)
	})

	n.subtest(t, "a copy of etcd's manifest does not undo a change, and the checkpoint starts with no registry", func(t *testing.T) {
		const flagInUse = "pgrep -ax etcd | grep -c -e --snapshot-count=9999"
		n.sh(t, "cp /etc/kubernetes/manifests/etcd.yaml{,.bak}")
		t.Log(n.sh(t, reconfigure("etcd: {extraArgs: [--snapshot-count=9999]}")+" 2>&1"))
		n.expectOutput(t, flagInUse, "1")
		n.sh(t, "test -s /etc/kubernetes/manifests/.etcd.yaml.bak.disabled; sync")

		n.stopServices(t, lab.Registry)
		n.powerCut(t)
		n.await(t, "the checkpoint to have run", "crictl ps -a --name '^keeper$' | grep keeper-checkpoint")
		n.startServices(t, lab.Registry)
		n.awaitHealthy(t)
		n.expectOutput(t, flagInUse, "1")
	})
}

// expectNoFlagMissing checks that bootlet would refuse none of the flags in the running programs' help.
func (n *node) expectNoFlagMissing(t *testing.T, version string) {
	t.Helper()
	minor := version[:strings.LastIndex(version, ".")]
	known := map[string]bool{}
	for _, table := range []string{"flags.txt", "kubelet-options.txt"} {
		text, err := assets.Read(table)
		must(t, err)
		for line := range strings.Lines(string(text)) {
			switch columns := strings.Fields(line); {
			case strings.HasPrefix(line, "--"):
				known["kubelet "+columns[0]] = strings.Contains(columns[1], minor)
			case table == "flags.txt" && len(columns) == 5 && columns[3] <= minor && minor <= columns[4]:
				known[columns[0]+" --"+columns[1]] = true
			}
		}
	}
	for _, program := range append(controlPlane(), "etcd", "kubelet") {
		// Under this name it is no second kubelet.
		help := n.run(t, "/proc/$(pgrep -xo "+program[:min(len(program), 15)]+")/exe --help").output()
		flags := regexp.MustCompile(`(?m)^ {2,6}(?:-\w, )?(--[a-z][\w-]*)`).FindAllStringSubmatch(help, -1)
		for _, flag := range flags {
			if !known[program+" "+flag[1]] && flag[1] != "--help" && flag[1] != "--version" {
				t.Errorf("the table lacks %s of %s %s", flag[1], program, version)
			}
		}
		if len(flags) < 30 {
			t.Errorf("the help of %s has %d flags: %.300s", program, len(flags), help)
		}
	}
}
