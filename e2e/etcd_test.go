//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/bootlet/bootlet/e2e/framework"
)

const (
	smallQuota = "--etcd-arg=--quota-backend-bytes=33554432"
	etcdctl    = "kubectl -n kube-system exec etcd-$(hostname) -- etcdctl --cacert /etc/kubernetes/pki/etcd/ca.crt " +
		"--cert /etc/kubernetes/pki/etcd/peer.crt --key /etc/kubernetes/pki/etcd/peer.key "
	// etcdSize prints the size that counts towards the quota. The file grows ahead of it.
	etcdSize = `curl -s 127.0.0.1:2381/metrics | awk '$1 == "etcd_mvcc_db_total_size_in_bytes" { printf "%d", $2 }'`
	// growEtcd is a script that stores ConfigMaps until the database has 26 MB.
	growEtcd = `for i in $(seq 60); do
		[ $(` + etcdSize + `) -lt 26000000 ] || break
		head -c 700000 /dev/urandom >/root/blob; kubectl create configmap live-$i --from-file /root/blob
	done`
	// shrinkEtcd deletes them, and compacts as the API server does within ten minutes.
	shrinkEtcd = "kubectl get configmap -o name | grep live- | xargs kubectl delete; " +
		etcdctl + "compact --physical $(kubectl create configmap last -o jsonpath={.metadata.resourceVersion})"
)

// checkMetric returns a script that succeeds while the node's agent gives a check that state.
func checkMetric(check, state string) string {
	return fmt.Sprintf(`curl -s 127.0.0.1:10270/metrics | grep -F 'bootlet_check{check=%q,state=%q} 1'`, check, state)
}

// fillEtcd is a script that rewrites one ConfigMap until etcd refuses. It stops the agent first, as if that were too slow.
const fillEtcd = `systemctl stop bootlet
	for i in $(seq 200); do
		head -c 700000 /dev/urandom >/root/blob
		kubectl create configmap blob --from-file /root/blob --dry-run=client -o json |
			kubectl apply --server-side -f - >/root/error 2>&1 || break
	done
	grep 'database space exceeded' /root/error`

func TestEtcdAtItsQuota(t *testing.T) {
	n := framework.NewWatchedNode(t)
	n.Sh(t, "bootlet up "+smallQuota)
	const write = "kubectl annotate --overwrite namespace default at=$(date +%N)"

	n.Subtest(t, "status fails while etcd takes no writes, and they come back unaided after a reboot", func(t *testing.T) {
		n.Sh(t, fillEtcd)
		n.ExpectFailure(t, "bootlet status", "NOSPACE")
		n.PowerCycleOffline(t)
		n.WaitFor(t, "a write", write)
		n.WaitHealthy(t)
	})

	n.Subtest(t, "live data gets a warning, and is defragmented once it is deleted", func(t *testing.T) {
		n.Sh(t, growEtcd)
		n.Sh(t, "bootlet status 2>&1 | grep 'of its quota'")
		n.WaitFor(t, "the metric", checkMetric("etcd-space", "Warning"))
		// An agent defragments a member at most every ten minutes, and forgets the last time when it restarts.
		n.Sh(t, shrinkEtcd+"; systemctl restart bootlet")
		n.WaitFor(t, "a smaller database", "[ $("+etcdSize+") -lt 10000000 ]")
		n.WaitFor(t, "no warning", "bootlet status >/root/status 2>&1 && ! grep quota /root/status")
	})
}

func TestThreeEtcdMembers(t *testing.T) {
	first := framework.NewWatchedNode(t)
	first.Sh(t, "bootlet up "+smallQuota)
	c := &framework.HACluster{Servers: []*framework.Node{first}}
	c.AddServer(t)
	c.AddServer(t)
	f := framework.FleetOf(first, c.Servers[1:]...)
	f.WaitHealthy(t)
	isLeader := func(n *framework.Node) bool {
		return n.Run(t, "curl -s 127.0.0.1:2381/metrics | grep -x 'etcd_server_is_leader 1'").Err == nil
	}

	f.Step(t, "they are defragmented one at a time, the leader last, and no write fails", func(t *testing.T) {
		f.Sh(t, growEtcd)
		stop := f.StartClient(t, framework.ClientOptions{Name: "a writer", Retries: true, Writes: true})
		f.Sh(t, shrinkEtcd)
		var events []string
		for _, n := range f.All() {
			n.WaitFor(t, "a smaller database", "[ $("+etcdSize+") -lt 10000000 ]")
			const log = `cat /var/log/pods/kube-system_etcd-*/etcd/*.log | grep -E '"msg":"(defragmenting|finished defragmenting directory)"'`
			for when := range strings.FieldsSeq(n.Sh(t, log+" | cut -d' ' -f1")) {
				events = append(events, fmt.Sprint(when, " leader=", isLeader(n), " ", n.Name))
			}
		}
		slices.Sort(events)
		who := func(i int) string { return strings.SplitN(events[i], " ", 2)[1] }
		if len(events) != 6 || who(0) != who(1) || who(2) != who(3) || !strings.HasPrefix(who(4), "leader=true") {
			t.Errorf("the starts and ends are\n%s", strings.Join(events, "\n"))
		}
		if seen := stop(); !seen.SawNoOutage() {
			t.Error(seen)
		}
	})

	f.Step(t, "a member with a slow disk lags, and both show", func(t *testing.T) {
		slow := f.Workers[slices.IndexFunc(f.Workers, func(n *framework.Node) bool { return !isLeader(n) })]
		const throttle = `cgroup=$(awk -F: '$2 == "blkio" { print $3 }' /proc/$(pgrep -x etcd)/cgroup)
			echo "$(findmnt -no MAJ:MIN -T /var/lib/etcd | xargs) %d" >/sys/fs/cgroup/blkio$cgroup/blkio.throttle.write_bps_device`
		slow.Sh(t, fmt.Sprintf(throttle, 30_000))
		// The node's other writes can wait for etcd's, so its diagnostics could not be saved.
		defer slow.Sh(t, fmt.Sprintf(throttle, 0))
		f.WaitFor(t, "the slow disk", "bootlet status 2>&1 | grep 'etcd-disk warns on node "+slow.Name+"'")
		slow.Sh(t, checkMetric("etcd-disk", "Warning"))
		stop := f.StartClient(t, framework.ClientOptions{Name: "a writer", Retries: true, Writes: true})
		f.WaitFor(t, "the lag", "{ bootlet status 2>&1 || true; } | grep 'etcd-lag warns on node "+slow.Name+"'")
		stop()
		slow.Sh(t, fmt.Sprintf(throttle, 0))
		f.WaitFor(t, "the warnings to end", "bootlet status >/root/status 2>&1 && ! grep warns /root/status")
	})

	f.Step(t, "they get out of NOSPACE", func(t *testing.T) {
		for _, n := range f.Workers {
			n.Sh(t, "systemctl stop bootlet")
		}
		f.Sh(t, fillEtcd)
		for _, n := range f.All() {
			n.Sh(t, "systemctl start bootlet")
		}
		f.WaitFor(t, "a write", "kubectl create configmap after")
		f.WaitHealthy(t)
	})
}
