//go:build e2e

package e2e

import (
	"strings"
	"testing"
	"time"
)

const (
	controlPlaneContainers = "crictl ps -q --name '^(etcd|kube-(apiserver|controller-manager|scheduler))$'"
	planFromBackup         = "bootlet recover --dry-run --backup " + backupFile
)

// copyBackup saves a backup on this node, and puts it on another.
func (n *node) copyBackup(t *testing.T, to *node) {
	t.Helper()
	n.sh(t, "bootlet backup save "+backupFile)
	content, err := n.ReadFile(backupFile)
	must(t, err)
	to.write(t, backupFile, string(content), 0o600)
}

// awaitStandDown waits until the node has stopped itself for the cluster on recovered, and has kept its data.
func (n *node) awaitStandDown(t *testing.T, recovered *node) {
	t.Helper()
	n.await(t, "the node to stand down", "grep -qF '\""+recovered.IP().String()+"\"' /var/lib/bootlet/stand-down.json")
	n.awaitOutput(t, "its kubelet to stop", "systemctl is-enabled kubelet || pgrep -x kubelet || true", "disabled")
	n.awaitOutput(t, "its control plane to stop", controlPlaneContainers, "")
	n.sh(t, "test -s /var/lib/etcd/member/snap/db; test -s /etc/kubernetes/pki/ca.key")
}

func TestNoSplitBrain(t *testing.T) {
	a := newQuickCluster(t)
	worker := a.add(t)
	b := a.add(t, "--control-plane")
	c := a.add(t, "--control-plane")
	spare := newMember(t)
	a.copyBackup(t, spare)

	a.subtest(t, "a recovery is refused beside a cluster that runs, whatever keys its host has", func(t *testing.T) {
		const pki = "/etc/kubernetes/pki"
		spare.expectFailure(t, planFromBackup, "has a quorum at", a.IP().String(), b.IP().String(), c.IP().String())
		a.sh(t, "systemctl stop bootlet; mkdir /root/aside; mv "+pki+"/etcd/healthcheck-client.crt /root/aside")
		a.expectFailure(t, "bootlet recover --dry-run --quorum-lost", "has a quorum")
		a.sh(t, "mv "+pki+"/etcd/ca.key /root/aside")
		a.expectFailure(t, planFromBackup, "has a quorum")
		a.expectFailure(t, "bootlet recover --dry-run --quorum-lost", "cannot tell", b.IP().String())
		a.sh(t, "mv /root/aside/* "+pki+"/etcd; systemctl start bootlet")
	})

	spare.subtest(t, "it is refused if the cluster is back by the time of the answer", func(t *testing.T) {
		const block = " OUTPUT -p tcp -m multiport --dports "
		spare.sh(t, "iptables -I"+block+"2379 -j REJECT")
		spare.expectFailure(t, planFromBackup, "its API server answers")
		spare.sh(t, "iptables -I"+block+"6443 -j REJECT")
		answer := "until grep -qs 'The steps' /root/log; do sleep 0.1; done; iptables -D" + block + "2379 -j REJECT; " +
			"iptables -D" + block + "6443 -j REJECT; echo y"
		spare.expectFailure(t, "timeout 1m bash -c \""+answer+"\" | bootlet recover --backup "+backupFile+" >/root/log", "has a quorum at")
		spare.expectOutput(t, footprint, "")
	})

	spare.subtest(t, "a rehearsal that reaches the cluster later stops nothing", func(t *testing.T) {
		apart := " OUTPUT -j REJECT -d " + a.IP().String() + "," + b.IP().String() + "," + c.IP().String()
		spare.sh(t, "iptables -I"+apart+"; bootlet recover --yes --backup "+backupFile+"; iptables -D"+apart)
		for _, n := range []*node{a, b, c} {
			n.await(t, "its verdict", "journalctl -u bootlet | grep -c 'this node goes on' || test -e /var/lib/bootlet/stand-down.json")
			n.sh(t, "test ! -e /var/lib/bootlet/stand-down.json")
		}
		spare.sh(t, "bootlet reset --yes")
		a.awaitHealthy(t)
	})

	a.subtest(t, "two former nodes that boot stand down, and a worker that lists them finds the survivor", func(t *testing.T) {
		for _, n := range []*node{a, b, worker} {
			n.cut(t)
		}
		t.Log(c.sh(t, "bootlet recover --yes --quorum-lost"))
		for _, n := range []*node{a, b, worker} {
			n.boot(t)
		}
		a.awaitStandDown(t, c)
		b.awaitStandDown(t, c)
		worker.await(t, "a write of the worker's", asNode+"annotate --overwrite node $(hostname) after=recovery")
		c.sh(t, "kubectl get node "+worker.Name+" -o yaml | grep 'after: recovery'")
		c.expectOutput(t, "kubectl get nodes -o name | cut -d/ -f2 | xargs", namesOf(c, worker))
	})

	a.subtest(t, "a node stays down over a boot, and says how to join again", func(t *testing.T) {
		a.cut(t)
		a.boot(t)
		a.sh(t, "systemctl start kubelet || true")
		a.awaitStandDown(t, c)
		a.expectDiagnosis(t, "stood down", c.IP().String(), "bootlet reset")
		a.expectFailure(t, "bootlet status", "stood down", "bootlet reset")
		a.expectFailure(t, "bootlet recover --yes", "stood down")
		a.expectFailure(t, "bootlet recover --yes --quorum-lost", "has a quorum at "+c.IP().String())
		a.expectFailure(t, c.joinCommand(t, "--control-plane"), "stood down")
	})

	c.subtest(t, "the first recovery stands down for a second one at a new address", func(t *testing.T) {
		c.copyBackup(t, spare)
		c.cut(t)
		t.Log(spare.sh(t, "bootlet recover --yes --backup "+backupFile))
		c.boot(t)
		c.awaitStandDown(t, spare)
		throughout(t, "the second recovery serves", 5*time.Second, spare.succeeds(t, "kubectl get --raw /readyz"))
		former := spare.sh(t, system+`get configmap bootlet-api-servers -o jsonpath='{.data.former-servers\.json}'`)
		if strings.Count(former, ",") != 2 {
			t.Errorf("want three former servers, got %s", former)
		}
	})

	b.subtest(t, "a node that has stood down goes on from its data once the recovered cluster is lost", func(t *testing.T) {
		spare.cut(t)
		t.Log(b.sh(t, "bootlet recover --yes --quorum-lost"))
		b.expectOutput(t, "systemctl is-enabled kubelet", "enabled")
		spare.boot(t)
		spare.awaitStandDown(t, b)
	})

	a.subtest(t, "a node that is reset joins again", func(t *testing.T) {
		a.sh(t, "bootlet reset --yes")
		a.sh(t, b.joinCommand(t, "--control-plane"))
		b.awaitOutput(t, "etcd's members", etcdMembers, namesOf(a, b))
	})
}
