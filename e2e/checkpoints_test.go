//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/bootlet/bootlet/e2e/framework"
)

// keeperSees prints what the running keeper container found when it started.
const keeperSees = "crictl exec $(crictl ps -q --name '^keeper$') cat /tmp/sees"

// TestCheckpointOfAUsersPod checkpoints a user's DaemonSet, and boots the node with no API and with damaged state.
func TestCheckpointOfAUsersPod(t *testing.T) {
	n := framework.NewCluster(t)
	n.Apply(t, framework.Fixture(t, "keeper.yaml"))
	n.Apply(t, framework.Fixture(t, "unkeepable.yaml"))
	n.WaitForStatus(t, "the checkpoint", func(s framework.NodeStatus) bool { return s.Checkpoint("keeper").Settled })

	n.Subtest(t, "a pod that cannot be checkpointed gets an Event that says why", func(t *testing.T) {
		n.WaitFor(t, "the Event", "kubectl -n kube-system get events --field-selector reason=CannotCheckpoint | grep -q RuntimeClass")
		n.Sh(t, "kubectl rollout status ds/outsider")
		n.ExpectOutput(t, "ls /var/lib/bootlet/checkpoints | grep -v ^kube-", "keeper.json")
		n.Pipe(t, framework.Fixture(t, "unkeepable.yaml"), "kubectl delete -f -")
	})

	n.Subtest(t, "a checkpoint follows its Secret, and runs with no API as its pod did", func(t *testing.T) {
		original := n.Sh(t, keeperSees)
		for _, want := range []string{
			"server.key 440 0:2345", "server.key:s3cret-key", "s3cret-$(word) large green", "/fields/app:keeper", "token",
		} {
			if !strings.Contains(original, want) {
				t.Fatalf("the pod itself does not see %q:\n%s", want, original)
			}
		}
		stored := n.Sh(t, "sha256sum /var/lib/bootlet/checkpoints/keeper.json")
		n.Sh(t, `kubectl -n kube-system patch secret keeper -p '{"stringData":{"key":"s3cret-new"}}'`)
		n.WaitFor(t, "the new Secret to be checkpointed", "kubectl -n kube-system annotate --overwrite pod -l app=keeper at=$(date +%N); "+
			"crictl exec $(crictl ps -q --name '^keeper$') grep -q new /secret/tls/server.key; "+
			"crictl exec $(crictl ps -q --name '^keeper$') grep -q new /mixed/key; "+
			"[ \"$(sha256sum /var/lib/bootlet/checkpoints/keeper.json)\" != '"+stored+"' ]")
		n.WaitHealthy(t)

		// Without etcd there is no API, so no token, Secret or ConfigMap can be fetched.
		n.Sh(t, "mv /etc/kubernetes/manifests/etcd.yaml /root; sync")
		n.PowerCycleOffline(t)
		n.WaitForOutput(t, "the checkpoint", keeperSees, strings.ReplaceAll(original, "s3cret-key", "s3cret-new"))
		n.Sh(t, "! grep -r s3cret /etc/kubernetes/manifests <(journalctl -u bootlet -u kubelet)")
		// Not even the pod's own user and group can read the files from the host.
		n.Sh(t, `files=$(grep -rl s3cret /run/bootlet; ls /var/lib/bootlet/checkpoints/* /opt/bootlet/spare/checkpoints/*)
			grep -q server.key <<<$files
			for file in $files; do if setpriv --reuid 1234 --regid 2345 --clear-groups cat $file; then exit 1; fi; done`)

		n.Sh(t, "mv /root/etcd.yaml /etc/kubernetes/manifests; sync")
		n.WaitHealthy(t)
		n.ExpectOutput(t, framework.ListStaticPods, "etcd.yaml")
	})

	n.Subtest(t, "a checkpoint is deleted with its DaemonSet", func(t *testing.T) {
		n.Sh(t, "kubectl -n kube-system delete ds keeper")
		n.WaitForOutput(t, "the checkpoint to go",
			"find /var/lib/bootlet /opt/bootlet /run/bootlet /etc/kubernetes -name 'keeper*'; crictl ps -q --name keeper", "")
	})

	n.Subtest(t, "a node boots with damaged state, and repairs it", func(t *testing.T) {
		n.Sh(t, framework.DamageState)
		n.PowerCycleOffline(t)
		n.WaitHealthy(t)
		n.WaitFor(t, "both copies of the state to match", framework.CompareStateCopies)
	})
}

func TestCheckpointSurvivesABadConfigMap(t *testing.T) {
	n := framework.NewCluster(t)
	n.Apply(t, framework.Fixture(t, "keeper.yaml"))
	n.WaitForStatus(t, "the checkpoint", func(s framework.NodeStatus) bool { return s.Checkpoint("keeper").Settled })
	n.Sh(t, `kubectl -n kube-system patch configmap keeper -p '{"data":{"fatal":"yes"}}'`)
	n.WaitFor(t, "the edit to be checkpointed", "kubectl -n kube-system annotate --overwrite pod -l app=keeper at=$(date +%N); "+
		"grep -q fatal /var/lib/bootlet/checkpoints/keeper.json")
	n.PowerCycleOffline(t)
	n.WaitForStatus(t, "the content that the pod started with", func(s framework.NodeStatus) bool {
		return s.Checkpoint("keeper").ServedBy == "checkpoint"
	})
	n.WaitFor(t, "it to serve", keeperSees+" | grep -q /config/colour:green")
}

func TestCheckpointGivesUpItsHostPort(t *testing.T) {
	n := framework.NewCluster(t)
	n.Apply(t, strings.Replace(framework.Fixture(t, "keeper.yaml"),
		"          envFrom:", "          ports: [{containerPort: 80, hostPort: 8080}]\n          envFrom:", 1))
	n.WaitForStatus(t, "the checkpoint", func(s framework.NodeStatus) bool { return s.Checkpoint("keeper").Settled })
	n.PowerCycleOffline(t)
	n.WaitHealthy(t)
	n.Sh(t, "journalctl -b -u bootlet | grep 'started a checkpoint as a static pod.*name=keeper' >/dev/null")
	n.ExpectOutput(t, framework.ListStaticPods, "etcd.yaml")
}

func TestLostState(t *testing.T) {
	n := framework.NewCluster(t)
	n.Subtest(t, "the state directory is gone at boot", func(t *testing.T) {
		n.Sh(t, "systemctl stop bootlet; rm -r /var/lib/bootlet; sync")
		n.PowerCycleOffline(t)
		n.WaitHealthy(t)
		n.WaitFor(t, "both copies of the state to match", framework.CompareStateCopies)
	})
	n.Subtest(t, "both copies and the runtime files go while the node runs", func(t *testing.T) {
		n.ForbidRestarts(t)
		// Each is renamed first: rm fails in a directory that bootlet is already filling again.
		n.Sh(t, "for dir in /var/lib/bootlet /opt/bootlet/spare /run/bootlet/seat; do mv $dir $dir.lost; done; "+
			"rm -r /var/lib/bootlet.lost /opt/bootlet/spare.lost /run/bootlet/seat.lost")
		n.WaitFor(t, "both copies of the state to match", framework.CompareStateCopies+"; [ $(ls checkpoints | wc -l) = 3 ]")
		n.WaitHealthy(t)
	})
	n.Subtest(t, "the restored state survives a power cut", func(t *testing.T) {
		n.PowerCycleOffline(t)
		n.WaitHealthy(t)
	})
	n.Subtest(t, "with no kubelet left at boot, one is downloaded", func(t *testing.T) {
		n.Sh(t, "systemctl stop bootlet kubelet; rm -r /var/lib/bootlet/store /opt/bootlet/spare/store; sync")
		n.CutPower(t)
		n.Boot(t)
		n.WaitHealthy(t)
	})
}
