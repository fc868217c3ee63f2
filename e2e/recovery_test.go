//go:build e2e

package e2e

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"filippo.io/age"

	"github.com/bootlet/bootlet/e2e/framework"
)

// loseDaemonSets deletes everything that a control plane restarts from, and the pod network and Service rules too. It then
// checks that a recovery needs only etcd.
func loseDaemonSets(t *testing.T, b *framework.BackupCluster) {
	b.Sh(t, "systemctl stop bootlet; rm -r /var/lib/bootlet/checkpoints /opt/bootlet/spare/checkpoints /etc/cni/net.d/*; sync; "+
		"kubectl -n kube-system delete ds --all --wait=false")
	b.CutPower(t)
	b.Boot(t)
	b.WaitForDiagnosis(t, "bootlet recover")
	t.Log(b.Sh(t, "bootlet recover --yes"))
	b.ExpectRecovered(t)
}

func TestRecoveries(t *testing.T) {
	cp := framework.NewWatchedNode(t)
	cp.Write(t, "/root/cluster.yaml", framework.Fixture(t, "quick-trials.yaml")+"backups: {every: 10s, keep: 2}\n", 0o644)
	cp.Sh(t, "bootlet up --config /root/cluster.yaml")
	b := framework.NewBackupCluster(t, cp)
	unedited := b.Status(t).Checkpoint("kube-scheduler").Revision
	b.Sh(t, framework.AddFlag("kube-scheduler", "--v=1"))
	b.WaitForStatus(t, "the edit's checkpoint", func(s framework.NodeStatus) bool {
		return s.Checkpoint("kube-scheduler").Previous == unedited
	})
	b.WaitHealthy(t)
	b.SaveBackup(t)
	const editKept = "kubectl -n kube-system get ds kube-scheduler -o yaml | grep -c -e --v=1"

	b.Step(t, "a backup that is damaged or has the wrong key, and a plan that is declined, touch nothing", func(t *testing.T) {
		b.ForbidRestarts(t)
		b.ForbidChange(t, "find /etc/kubernetes -type f -exec stat -c '%n %i' {} +; ls /var/lib/etcd")
		otherIdentity, err := age.GenerateX25519Identity()
		framework.Must(t, err)
		b.Write(t, "/root/wrong.key", otherIdentity.String(), 0o600)
		b.Sh(t, "bootlet backup save /root/plain; head -c -3000 /root/plain >/root/short; "+
			"cp /root/plain /root/altered; printf flipped | dd of=/root/altered bs=1 seek=900000 conv=notrunc")
		b.ExpectFailure(t, "bootlet recover --yes --backup /root/short", "truncated")
		b.ExpectFailure(t, "bootlet recover --yes --backup /root/altered", "altered")
		b.ExpectFailure(t, "bootlet recover --yes --backup "+framework.BackupFile+" --identity /root/wrong.key", "key")
		b.ExpectFailure(t, "echo n | bootlet recover --backup /root/plain", "etcd goes back to the backup", "not confirmed")
		b.Sh(t, "bootlet recover --dry-run | grep 'last good checkpoint'")
	})

	b.Step(t, "scheduled backups are pruned to their number and their tiers, and show their age", func(t *testing.T) {
		const listed = "ls /var/backups/bootlet"
		// The first of each minute stays, so any other that is older than the newest two must go.
		const sameMinute = " | sed 's/..Z[.]tar$//' | uniq -d | wc -l"
		b.WaitForOutput(t, "two backups of one minute", listed+" | tail -2"+sameMinute, "1")
		oldest := b.Sh(t, listed+" | head -1")
		const lastRepeated = " | awk '{minute = substr($0, 1, length($0) - 7)} minute == last {found = $0} {last = minute} END {print found}'"
		second := b.Sh(t, listed+lastRepeated)
		b.WaitFor(t, "the later of the two to go",
			"[ ! -e /var/backups/bootlet/"+second+" ] && [ $("+listed+" | head -n -2"+sameMinute+") = 0 ]")
		b.ExpectOutput(t, listed+" | head -1", oldest)
		b.Sh(t, "bootlet backup verify /var/backups/bootlet/$("+listed+" | tail -1); "+
			"bootlet status | grep -i backup; curl -fs 127.0.0.1:10270/metrics | grep '^bootlet_backup'")
	})

	b.Step(t, "a backup is recovered in place, however often recover is killed, and watchers list again", func(t *testing.T) {
		b.Sh(t, framework.RunWebPod("later", b.Worker)+"; kubectl wait --for condition=Ready pod/later --timeout 4m")
		seen := b.Sh(t, "kubectl create configmap later -o jsonpath='{.metadata.resourceVersion}'")
		for _, step := range []string{"Install keys", "Restore etcd", "Start the temporary", "Pivot to"} {
			b.Sh(t, framework.RecoverFromBackup+" >/root/log & until grep -q '^• "+step+"' /root/log; "+
				"do kill -0 $!; sleep 0.02; done; sleep 0.2; kill -9 $!")
		}
		if out := b.Sh(t, framework.RecoverFromBackup); strings.Contains(out, "Restore etcd") {
			t.Errorf("etcd was restored again, after it had served:\n%s", out)
		}
		b.Sh(t, "kubectl get --raw '/api/v1/configmaps?watch=1&timeoutSeconds=5&resourceVersion="+seen+"' | grep '\"code\":410'")
		b.Worker.WaitForOutput(t, "the worker to drop the pod that the backup lacks", "crictl ps -q --name later", "")
		b.Sh(t, "test -s /var/lib/etcd/replaced-*/member/snap/db; test -s /var/lib/bootlet/replaced/*/kubernetes/pki/ca.key")
		b.ExpectRecovered(t)
	})

	b.Step(t, "deleted DaemonSets come back from the checkpoints, with the user's edits", func(t *testing.T) {
		b.Sh(t, "kubectl -n kube-system delete ds kube-apiserver kube-controller-manager kube-scheduler")
		b.WaitForDiagnosis(t, "bootlet recover")
		b.Sh(t, "bootlet recover --yes")
		b.ExpectOutput(t, editKept, "1")
		b.ExpectRecovered(t)
	})

	b.Step(t, "a host whose address has changed is repaired by one command, and its worker by another", func(t *testing.T) {
		old := b.IP()
		moved := netip.AddrFrom4([4]byte{old.As4()[0], old.As4()[1], old.As4()[2], 222})
		b.Sh(t, fmt.Sprintf("ip addr del %s/24 dev eth0; ip addr add %s/24 dev eth0; ip route replace default via %s", old, moved, b.Gateway()))
		b.ExpectFailure(t, "bootlet status", old.String(), moved.String(), "bootlet recover")
		b.Sh(t, "bootlet recover --yes")
		b.Sh(t, strings.Split(framework.ListEtcdMembers, " |\n")[0]+" | grep "+moved.String()+":2380")
		b.Worker.Sh(t, "bootlet recover --yes --server "+moved.String())
		b.ExpectRecovered(t)

		// The lab gives the node its first address again at the next boot.
		b.CutPower(t)
		b.Boot(t)
		b.WaitForDiagnosis(t, old.String(), moved.String(), "bootlet recover")
		b.Sh(t, "bootlet recover --yes")
		b.Worker.Sh(t, "bootlet recover --yes --server "+old.String())
		b.ExpectRecovered(t)
	})

	b.Step(t, "a controller manager that does no work is replaced, even with no checkpoint of a good one", func(t *testing.T) {
		b.Sh(t, "systemctl stop bootlet; rm -r /var/lib/bootlet/checkpoints /opt/bootlet/spare/checkpoints")
		b.Sh(t, framework.AddFlag("kube-controller-manager", "--controllers=-daemonset"))
		t.Log(b.Sh(t, "bootlet recover --yes"))
		b.ExpectOutput(t, "kubectl -n kube-system get ds kube-controller-manager -o yaml | grep -c -e =-daemonset || true", "0")
		b.ExpectOutput(t, editKept, "1")
		b.ExpectRecovered(t)
	})

	b.Step(t, "with no DaemonSet, checkpoint, pod network or Service rule, etcd alone is enough", func(t *testing.T) { loseDaemonSets(t, b) })

	host := framework.NewNode(t, framework.WithoutImages)
	b.Step(t, "a blank machine takes over", func(t *testing.T) {
		b.RecoverOnBlankHost(t, host, "")
		b.ExpectOutput(t, editKept, "1")
	})
}

func TestRecoveryOnIPv6(t *testing.T) {
	cp, worker := framework.NewCluster(t, framework.IPv6Only), framework.NewNode(t, framework.IPv6Only)
	worker.Sh(t, cp.JoinCommand(t))
	b := framework.BackupClusterOf(t, cp, worker)
	b.SaveBackup(t)
	b.RecoverOnBlankHost(t, framework.NewNode(t, framework.IPv6Only), "")
}

// loseQuorum cuts the power of two of three control-plane nodes for good, and recovers the cluster on the third.
func loseQuorum(t *testing.T, c *framework.HACluster) {
	survivor, lost := c.Servers[2], c.Servers[:2]
	c.Worker.ForbidRestarts(t, "coredns")
	survivor.ExpectFailure(t, "bootlet recover --yes --quorum-lost", "has a quorum")
	written := survivor.Sh(t, "kubectl create secret generic last --from-literal word=written -o yaml")
	for _, n := range lost {
		n.CutPower(t)
	}
	survivor.WaitForDiagnosis(t, "quorum", "bootlet recover --quorum-lost")
	survivor.ExpectFailure(t, "bootlet recover --yes", "--quorum-lost")
	t.Log(survivor.Sh(t, "bootlet recover --yes --quorum-lost"))
	survivor.ExpectOutput(t, "kubectl get secret last -o yaml", written)
	c.Servers = []*framework.Node{survivor}
	c.WaitHealthy(t)
	survivor.RunJob(t)
}
