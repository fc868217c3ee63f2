//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/bootlet/bootlet/e2e/framework"
	"github.com/bootlet/bootlet/hack/lab"
)

const (
	// verifyPulls turns on in 1.34 what later kubelets do by default.
	verifyPulls      = "  extraArgs: [--feature-gates=KubeletEnsureSecretPulledImages=true]\n"
	keeperCheckpoint = "/var/lib/bootlet/checkpoints/keeper.json"
)

func TestSafeDefaults(t *testing.T) {
	n := framework.NewWatchedNode(t)
	const plugin = "apiServer: {extraArgs: [--enable-admission-plugins=LimitPodHardAntiAffinityTopology]}\n"
	n.Write(t, "/root/cluster.yaml", framework.Fixture(t, "quick-trials.yaml")+verifyPulls+plugin, 0o644)

	n.Subtest(t, "a dry run finds a misspelt flag and a missing file", func(t *testing.T) {
		n.ExpectFailure(t, "bootlet up --dry-run --scheduler-arg=--profilng=false", "write --profiling")
		n.ExpectFailure(t, "bootlet up --dry-run --apiserver-arg=--token-auth-file=/etc/kubernetes/pki/tokens.csv", "tokens.csv does not exist")
	})
	n.Sh(t, "bootlet up --config /root/cluster.yaml")

	n.Subtest(t, "a user's admission plugin does not turn off NodeRestriction", func(t *testing.T) {
		n.ExpectFailure(t, framework.SetRestrictedLabel, "not allowed")
	})

	n.Subtest(t, "a backup is made by default", func(t *testing.T) {
		n.WaitFor(t, "the first one", "bootlet backup verify /var/backups/bootlet/bootlet-*.tar")
	})

	n.Subtest(t, "setting one eviction signal keeps the defaults of the others", func(t *testing.T) {
		n.Sh(t, "echo 'evictionHard: {memory.available: 200Mi}' | "+framework.KubeletCommand("config apply -f -"))
		const thresholds = `kubectl get --raw /api/v1/nodes/$(hostname)/proxy/configz | grep -o '"evictionHard":{[^}]*}'`
		n.ExpectOutput(t, thresholds, `"evictionHard":{"imagefs.available":"15%","imagefs.inodesFree":"5%",`+
			`"memory.available":"200Mi","nodefs.available":"10%","nodefs.inodesFree":"5%"}`)
	})

	n.Subtest(t, "the tables have the programs' flags", func(t *testing.T) { n.ExpectNoFlagMissing(t, lab.DefaultVersion()) })

	n.Subtest(t, "an image that needs a pull secret is not reported as checkpointed", func(t *testing.T) {
		n.Sh(t, "crictl rmi registry.lab.test/busybox:1")
		n.Sh(t, "kubectl -n kube-system create secret docker-registry pull "+
			"--docker-server registry.lab.test --docker-username a --docker-password b")
		n.Apply(t, strings.Replace(framework.Fixture(t, "keeper.yaml"),
			"      containers:", "      imagePullSecrets: [{name: pull}]\n      containers:", 1))
		n.WaitFor(t, "the Event or the checkpoint",
			"kubectl -n kube-system get events --field-selector reason=CannotCheckpoint | grep 'pull secret' || test -e "+keeperCheckpoint)
		n.Sh(t, "test ! -e "+keeperCheckpoint)

		n.Sh(t, `kubectl -n kube-system patch ds keeper --type json -p '[{"op": "remove", "path": "/spec/template/spec/imagePullSecrets"}]'`)
		n.WaitFor(t, "the checkpoint of an image that every pod may use", "test -e "+keeperCheckpoint)
	})

	n.Subtest(t, "a copy of etcd's manifest does not undo a change, and the checkpoint starts with no registry", func(t *testing.T) {
		const flagInUse = "pgrep -ax etcd | grep -c -e --snapshot-count=9999"
		n.Sh(t, "cp /etc/kubernetes/manifests/etcd.yaml{,.bak}")
		t.Log(n.Sh(t, framework.Reconfigure("etcd: {extraArgs: [--snapshot-count=9999]}")+" 2>&1"))
		n.ExpectOutput(t, flagInUse, "1")
		n.Sh(t, "test -s /etc/kubernetes/manifests/.etcd.yaml.bak.disabled; sync")

		n.StopServices(t, lab.Registry)
		n.PowerCycleOffline(t)
		n.WaitFor(t, "the checkpoint to have run", "crictl ps -a --name '^keeper$' | grep keeper-checkpoint")
		n.StartServices(t, lab.Registry)
		n.WaitHealthy(t)
		n.ExpectOutput(t, flagInUse, "1")
	})
}
