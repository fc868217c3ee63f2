//go:build e2e

package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/bootlet/bootlet/e2e/framework"
)

const (
	controlPlaneContainers = "crictl ps -q --name '^(etcd|kube-(apiserver|controller-manager|scheduler))$'"
	planFromBackup         = "bootlet recover --dry-run --backup " + framework.BackupFile
)

// copyBackup saves a backup on one node, and copies it to another.
func copyBackup(t *testing.T, n, to *framework.Node) {
	t.Helper()
	n.Sh(t, "bootlet backup save "+framework.BackupFile)
	content, err := n.ReadFile(framework.BackupFile)
	framework.Must(t, err)
	to.Write(t, framework.BackupFile, string(content), 0o600)
}

// waitForStandDown waits until n has stopped its kubelet and control plane because the cluster was recovered on another
// node. It checks that n has kept its data.
func waitForStandDown(t *testing.T, n, recovered *framework.Node) {
	t.Helper()
	n.WaitFor(t, "the node to stop its control plane", "grep -qF '\""+recovered.IP().String()+"\"' /var/lib/bootlet/stand-down.json")
	n.WaitForOutput(t, "its kubelet to stop", "systemctl is-enabled kubelet || pgrep -x kubelet || true", "disabled")
	n.WaitForOutput(t, "its control plane to stop", controlPlaneContainers, "")
	n.Sh(t, "test -s /var/lib/etcd/member/snap/db; test -s /etc/kubernetes/pki/ca.key")
}

func TestNoSplitBrain(t *testing.T) {
	a := framework.NewQuickCluster(t)
	worker := a.AddNode(t)
	b := a.AddNode(t, "--control-plane")
	c := a.AddNode(t, "--control-plane")
	spare := framework.NewWatchedNode(t)
	copyBackup(t, a, spare)

	a.Subtest(t, "a recovery is refused beside a cluster that runs, whatever keys its host has", func(t *testing.T) {
		const pki = "/etc/kubernetes/pki"
		spare.ExpectFailure(t, planFromBackup, "has a quorum at", a.IP().String(), b.IP().String(), c.IP().String())
		a.Sh(t, "systemctl stop bootlet; mkdir /root/aside; mv "+pki+"/etcd/healthcheck-client.crt /root/aside")
		a.ExpectFailure(t, "bootlet recover --dry-run --quorum-lost", "has a quorum")
		a.Sh(t, "mv "+pki+"/etcd/ca.key /root/aside")
		a.ExpectFailure(t, planFromBackup, "has a quorum")
		a.ExpectFailure(t, "bootlet recover --dry-run --quorum-lost", "cannot tell", b.IP().String())
		a.Sh(t, "mv /root/aside/* "+pki+"/etcd; systemctl start bootlet")
	})

	spare.Subtest(t, "it is refused if the cluster is back by the time of the answer", func(t *testing.T) {
		const block = " OUTPUT -p tcp -m multiport --dports "
		spare.Sh(t, "iptables -I"+block+"2379 -j REJECT")
		spare.ExpectFailure(t, planFromBackup, "its API server answers")
		spare.Sh(t, "iptables -I"+block+"6443 -j REJECT")
		answer := "until grep -qs 'The steps' /root/log; do sleep 0.1; done; iptables -D" + block + "2379 -j REJECT; " +
			"iptables -D" + block + "6443 -j REJECT; echo y"
		spare.ExpectFailure(t, "timeout 1m bash -c \""+answer+"\" | bootlet recover --backup "+framework.BackupFile+" >/root/log",
			"has a quorum at")
		spare.ExpectOutput(t, framework.ListInstalledFiles, "")
	})

	spare.Subtest(t, "a test recovery that reaches the cluster later stops nothing", func(t *testing.T) {
		apart := " OUTPUT -j REJECT -d " + a.IP().String() + "," + b.IP().String() + "," + c.IP().String()
		spare.Sh(t, "iptables -I"+apart+"; bootlet recover --yes --backup "+framework.BackupFile+"; iptables -D"+apart)
		for _, n := range []*framework.Node{a, b, c} {
			n.WaitFor(t, "its decision", "journalctl -u bootlet | grep -c 'this node keeps running' || test -e /var/lib/bootlet/stand-down.json")
			n.Sh(t, "test ! -e /var/lib/bootlet/stand-down.json")
		}
		spare.Sh(t, "bootlet reset --yes")
		a.WaitHealthy(t)
	})

	a.Subtest(t, "two former nodes that boot stop their control planes, and a worker that lists them finds the survivor", func(t *testing.T) {
		for _, n := range []*framework.Node{a, b, worker} {
			n.CutPower(t)
		}
		t.Log(c.Sh(t, "bootlet recover --yes --quorum-lost"))
		for _, n := range []*framework.Node{a, b, worker} {
			n.Boot(t)
		}
		waitForStandDown(t, a, c)
		waitForStandDown(t, b, c)
		worker.WaitFor(t, "a write of the worker's", framework.KubectlAsNode+"annotate --overwrite node $(hostname) after=recovery")
		c.Sh(t, "kubectl get node "+worker.Name+" -o yaml | grep 'after: recovery'")
		c.ExpectOutput(t, "kubectl get nodes -o name | cut -d/ -f2 | xargs", framework.NodeNames(c, worker))
	})

	a.Subtest(t, "a node stays down after a boot, and says how to join again", func(t *testing.T) {
		a.CutPower(t)
		a.Boot(t)
		a.Sh(t, "systemctl start kubelet || true")
		waitForStandDown(t, a, c)
		a.WaitForDiagnosis(t, "has stopped its control plane", c.IP().String(), "bootlet reset")
		a.ExpectFailure(t, "bootlet status", "has stopped its control plane", "bootlet reset")
		a.ExpectFailure(t, "bootlet recover --yes", "has stopped its control plane")
		a.ExpectFailure(t, "bootlet recover --yes --quorum-lost", "has a quorum at "+c.IP().String())
		a.ExpectFailure(t, c.JoinCommand(t, "--control-plane"), "has stopped its control plane")
	})

	c.Subtest(t, "the first recovery stops its control plane for a second one at a new address", func(t *testing.T) {
		copyBackup(t, c, spare)
		c.CutPower(t)
		t.Log(spare.Sh(t, "bootlet recover --yes --backup "+framework.BackupFile))
		c.Boot(t)
		waitForStandDown(t, c, spare)
		framework.Consistently(t, "the second recovery serves", 5*time.Second, spare.Succeeds(t, "kubectl get --raw /readyz"))
		former := spare.Sh(t, `kubectl -n kube-system get configmap bootlet-api-servers -o jsonpath='{.data.former-servers\.json}'`)
		if strings.Count(former, ",") != 2 {
			t.Errorf("want three former servers, got %s", former)
		}
	})

	b.Subtest(t, "a stopped node is recovered from its own data once the recovered cluster is lost", func(t *testing.T) {
		spare.CutPower(t)
		t.Log(b.Sh(t, "bootlet recover --yes --quorum-lost"))
		b.ExpectOutput(t, "systemctl is-enabled kubelet", "enabled")
		spare.Boot(t)
		waitForStandDown(t, spare, b)
	})

	a.Subtest(t, "a node that is reset joins again", func(t *testing.T) {
		a.Sh(t, "bootlet reset --yes")
		a.Sh(t, b.JoinCommand(t, "--control-plane"))
		b.WaitForOutput(t, "etcd's members", framework.ListEtcdMembers, framework.NodeNames(a, b))
	})
}
