//go:build e2e

package e2e

import (
	"strings"
	"testing"
)

// keeperSees prints what the running keeper container found when it started.
const keeperSees = "crictl exec $(crictl ps -q --name '^keeper$') cat /tmp/sees"

func TestCoreCheckpoints(t *testing.T) {
	n := newCluster(t)
	n.apply(t, fixture(t, "keeper.yaml"))
	n.apply(t, fixture(t, "unkeepable.yaml"))
	n.awaitStatus(t, "the checkpoint", func(s nodeStatus) bool { return s.checkpoint("keeper").Settled })

	n.subtest(t, "a pod that cannot be checkpointed is told why", func(t *testing.T) {
		n.await(t, "the Event", system+"get events --field-selector reason=CannotCheckpoint | grep -q RuntimeClass")
		n.sh(t, "kubectl rollout status ds/outsider")
		n.expectOutput(t, "ls /var/lib/bootlet/checkpoints | grep -v ^kube-", "keeper.json")
		n.pipe(t, fixture(t, "unkeepable.yaml"), "kubectl delete -f -")
	})

	n.subtest(t, "a checkpoint follows its Secret, and runs with no API as its pod did", func(t *testing.T) {
		original := n.sh(t, keeperSees)
		for _, want := range []string{"server.key 440 0:2345", "server.key:s3cret-key", "s3cret-$(word) large green", "/fields/app:keeper", "token"} {
			if !strings.Contains(original, want) {
				t.Fatalf("the pod itself does not see %q:\n%s", want, original)
			}
		}
		stored := n.sh(t, "sha256sum /var/lib/bootlet/checkpoints/keeper.json")
		n.sh(t, system+`patch secret keeper -p '{"stringData":{"key":"s3cret-new"}}'`)
		n.await(t, "the new Secret to be checkpointed", system+"annotate --overwrite pod -l app=keeper at=$(date +%N); "+
			"crictl exec $(crictl ps -q --name '^keeper$') grep -q new /secret/tls/server.key; crictl exec $(crictl ps -q --name '^keeper$') grep -q new /mixed/key; "+
			"[ \"$(sha256sum /var/lib/bootlet/checkpoints/keeper.json)\" != '"+stored+"' ]")
		n.awaitHealthy(t)

		// With no etcd there is no API, and so no token, Secret or ConfigMap to be had.
		n.sh(t, "mv /etc/kubernetes/manifests/etcd.yaml /root; sync")
		n.powerCut(t)
		n.awaitOutput(t, "the checkpoint", keeperSees, strings.ReplaceAll(original, "s3cret-key", "s3cret-new"))
		n.sh(t, "! grep -r s3cret /etc/kubernetes/manifests <(journalctl -u bootlet -u kubelet)")
		// Not even the pod's own user and group reach the files from the host.
		n.sh(t, `files=$(grep -rl s3cret /run/bootlet; ls /var/lib/bootlet/checkpoints/* /opt/bootlet/spare/checkpoints/*)
			grep -q server.key <<<$files
			for file in $files; do if setpriv --reuid 1234 --regid 2345 --clear-groups cat $file; then exit 1; fi; done`)

		n.sh(t, "mv /root/etcd.yaml /etc/kubernetes/manifests; sync")
		n.awaitHealthy(t)
		n.expectOutput(t, staticPods, "etcd.yaml")
	})

	n.subtest(t, "it goes when its DaemonSet does", func(t *testing.T) {
		n.sh(t, system+"delete ds keeper")
		n.awaitOutput(t, "the checkpoint to go", "find /var/lib/bootlet /opt/bootlet /run/bootlet /etc/kubernetes -name 'keeper*'; crictl ps -q --name keeper", "")
	})

	n.subtest(t, "damaged state costs nothing, and is mended", func(t *testing.T) {
		n.sh(t, damageState)
		n.powerCut(t)
		n.awaitHealthy(t)
		n.await(t, "both copies to be whole", mirrorsAgree)
	})
}

const (
	// damageState spoils every state file, each in another way. The agent is kept from mending it before the power goes.
	damageState = `systemctl stop bootlet; cd /var/lib/bootlet
		: >node.json; rm seat.json; sed -i 's/1\.34/1.43/' kubelet.json
		truncate -s 100 checkpoints/kube-apiserver.json; rm checkpoints/kube-scheduler.json
		head -c 4096 /dev/urandom >checkpoints/kube-controller-manager.json
		for kubelet in store/*/kubelet; do head -c 1000000 $kubelet >cut; chmod +x cut; mv cut $kubelet; done; sync`
	mirrorsAgree = "cd /opt/bootlet/spare; for file in node.json api-servers.json kubelet.json seat.json checkpoints/kube-*.json store/*/kubelet; do cmp $file /var/lib/bootlet/$file; done"
)

func TestCheckpointOutlivesABadConfigMap(t *testing.T) {
	n := newCluster(t)
	n.apply(t, fixture(t, "keeper.yaml"))
	n.awaitStatus(t, "the checkpoint", func(s nodeStatus) bool { return s.checkpoint("keeper").Settled })
	n.sh(t, system+`patch configmap keeper -p '{"data":{"fatal":"yes"}}'`)
	n.await(t, "the edit to be checkpointed", system+"annotate --overwrite pod -l app=keeper at=$(date +%N); grep -q fatal /var/lib/bootlet/checkpoints/keeper.json")
	n.powerCut(t)
	n.awaitStatus(t, "the content that the pod started with", func(s nodeStatus) bool { return s.checkpoint("keeper").ServedBy == "checkpoint" })
	n.await(t, "it to serve", keeperSees+" | grep -q /config/colour:green")
}

func TestCheckpointGivesUpItsHostPort(t *testing.T) {
	n := newCluster(t)
	n.apply(t, strings.Replace(fixture(t, "keeper.yaml"), "          envFrom:", "          ports: [{containerPort: 80, hostPort: 8080}]\n          envFrom:", 1))
	n.awaitStatus(t, "the checkpoint", func(s nodeStatus) bool { return s.checkpoint("keeper").Settled })
	n.powerCut(t)
	n.awaitHealthy(t)
	n.sh(t, "journalctl -b -u bootlet | grep 'stands in.*name=keeper' >/dev/null")
	n.expectOutput(t, staticPods, "etcd.yaml")
}

func TestLostState(t *testing.T) {
	n := newCluster(t)
	n.subtest(t, "the state directory is gone at boot", func(t *testing.T) {
		n.sh(t, "systemctl stop bootlet; rm -r /var/lib/bootlet; sync")
		n.powerCut(t)
		n.awaitHealthy(t)
		n.await(t, "both copies to be whole", mirrorsAgree)
	})
	n.subtest(t, "both copies and the runtime files go while the node runs", func(t *testing.T) {
		n.keepContainers(t)
		// Each is renamed first: rm fails in a directory that bootlet is already filling again.
		n.sh(t, "for dir in /var/lib/bootlet /opt/bootlet/spare /run/bootlet/seat; do mv $dir $dir.lost; done; "+
			"rm -r /var/lib/bootlet.lost /opt/bootlet/spare.lost /run/bootlet/seat.lost")
		n.await(t, "both copies to be whole", mirrorsAgree+"; [ $(ls checkpoints | wc -l) = 3 ]")
		n.awaitHealthy(t)
	})
	n.subtest(t, "and what was put back works", func(t *testing.T) {
		n.powerCut(t)
		n.awaitHealthy(t)
	})
	n.subtest(t, "with no kubelet left at boot, one is downloaded", func(t *testing.T) {
		n.sh(t, "systemctl stop bootlet kubelet; rm -r /var/lib/bootlet/store /opt/bootlet/spare/store; sync")
		n.cut(t)
		n.boot(t)
		n.awaitHealthy(t)
	})
}
