//go:build e2e

package e2e

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"testing"

	"filippo.io/age"
)

const (
	backupFile = "/root/cluster.backup"
	fromBackup = "bootlet recover --yes --backup " + backupFile + " --identity /root/age.key"
	// keptObjects prints what is written before a backup, but for the status that running pods go on changing.
	keptObjects = `kubectl get configmaps,secrets,services,widgets -o yaml; kubectl get pods -o jsonpath='{range .items[*]}{.metadata.uid} {.spec}{"\n"}{end}'`
)

// estate is a cluster with things to lose.
type estate struct {
	*node
	worker *node
	// objects is what keptObjects printed at the backup, and backup and key are its files.
	objects, backup, key string
}

// newEstate adds a worker, and a workload on it that reads a Secret.
func newEstate(t *testing.T, cp *node) *estate {
	t.Helper()
	return newEstateOf(t, cp, cp.add(t))
}

func newEstateOf(t *testing.T, cp, worker *node) *estate {
	t.Helper()
	e := &estate{node: cp, worker: worker}
	e.apply(t, fixture(t, "widgets-crd.yaml"))
	e.apply(t, strings.ReplaceAll(fixture(t, "web.yaml"), "  terminationGracePeriodSeconds: 0", "  terminationGracePeriodSeconds: 0\n  nodeName: "+e.worker.Name))
	e.sh(t, "for i in 1 2 3; do kubectl create configmap kept-$i --from-literal n=$RANDOM; done; kubectl wait --for condition=Ready pod/web pod/client --timeout 4m")
	e.apply(t, "{apiVersion: example.com/v1, kind: Widget, metadata: {name: kept}}")
	return e
}

func (e *estate) save(t *testing.T) {
	t.Helper()
	identity, err := age.GenerateX25519Identity()
	must(t, err)
	e.objects, e.key = e.sh(t, keptObjects), identity.String()+"\n"
	e.write(t, "/root/age.key", e.key, 0o600)
	e.sh(t, "bootlet backup save "+backupFile+" --recipient "+identity.Recipient().String())
	e.sh(t, "bootlet backup verify "+backupFile+" --identity /root/age.key | grep "+e.Name)
	content, err := e.ReadFile(backupFile)
	must(t, err)
	e.backup = string(content)
}

// expectWhole checks the data, and that the control plane and the worker work together.
func (e *estate) expectWhole(t *testing.T) {
	t.Helper()
	e.expectOutput(t, keptObjects, e.objects)
	e.expectOutput(t, "kubectl get secret greeting -o go-template='{{base64decode .data.text}}'", "first")
	e.awaitHealthy(t)
	e.awaitOutput(t, "the Service to answer", "kubectl exec client -- timeout 3 wget -qO- http://web", "hello")
}

func (e *estate) step(t *testing.T, name string, do func(t *testing.T)) {
	t.Helper()
	fleet{e.node, []*node{e.worker}}.step(t, name, func(t *testing.T) {
		e.worker.keepContainers(t, "kube-proxy", "coredns", "canary")
		do(t)
	})
}

// moveToBlankHost loses the only control-plane node, and recovers under a new name and address.
// The host is made by the caller, since a subtest's would not outlive it.
func (e *estate) moveToBlankHost(t *testing.T, host *node, flags string) {
	t.Helper()
	lost := e.node
	lost.cut(t)
	host.write(t, backupFile, e.backup, 0o600)
	host.write(t, "/root/age.key", e.key, 0o600)
	e.node = host
	host.subtest(t, "recover", func(t *testing.T) {
		out := host.sh(t, fromBackup+flags)
		t.Log(out)
		if s := host.status(t); slices.ContainsFunc(controlPlane(), func(name string) bool { return s.checkpoint(name).Revision == "" }) {
			t.Errorf("the recovery returned before its pods were proven here: %+v", s)
		}
		e.expectOutput(t, "kubectl get nodes -o jsonpath='{.items[*].metadata.name}'", namesOf(host, e.worker))
		e.worker.expectFailure(t, "bootlet recover --yes", "--server")
		e.worker.sh(t, regexp.MustCompile(`bootlet recover --server \S+`).FindString(out)+" --yes")
		e.expectWhole(t)
	})
}

// loseDaemonSets takes all that a control plane restarts from, and the pod network and Service rules too.
func (e *estate) loseDaemonSets(t *testing.T) {
	e.sh(t, "systemctl stop bootlet; rm -r /var/lib/bootlet/checkpoints /opt/bootlet/spare/checkpoints /etc/cni/net.d/*; sync; "+system+"delete ds --all --wait=false")
	e.cut(t)
	e.boot(t)
	e.expectDiagnosis(t, "bootlet recover")
	t.Log(e.sh(t, "bootlet recover --yes"))
	e.expectWhole(t)
}

func TestRecoveries(t *testing.T) {
	cp := newMember(t)
	cp.write(t, "/root/cluster.yaml", fixture(t, "quick-trials.yaml")+"backups: {every: 10s, keep: 2}\n", 0o644)
	cp.sh(t, "bootlet up --config /root/cluster.yaml")
	e := newEstate(t, cp)
	unedited := e.status(t).checkpoint("kube-scheduler").Revision
	e.sh(t, addFlag("kube-scheduler", "--v=1"))
	e.awaitStatus(t, "the edit's checkpoint", func(s nodeStatus) bool { return s.checkpoint("kube-scheduler").Previous == unedited })
	e.awaitHealthy(t)
	e.save(t)
	const editKept = system + "get ds kube-scheduler -o yaml | grep -c -e --v=1"

	e.step(t, "a backup that is damaged or has the wrong key, and a plan that is declined, touch nothing", func(t *testing.T) {
		e.keepContainers(t)
		e.keepOutput(t, "find /etc/kubernetes -type f -exec stat -c '%n %i' {} +; ls /var/lib/etcd")
		stranger, err := age.GenerateX25519Identity()
		must(t, err)
		e.write(t, "/root/wrong.key", stranger.String(), 0o600)
		e.sh(t, "bootlet backup save /root/plain; head -c -3000 /root/plain >/root/short; cp /root/plain /root/altered; printf flipped | dd of=/root/altered bs=1 seek=900000 conv=notrunc")
		e.expectFailure(t, "bootlet recover --yes --backup /root/short", "truncated")
		e.expectFailure(t, "bootlet recover --yes --backup /root/altered", "altered")
		e.expectFailure(t, "bootlet recover --yes --backup "+backupFile+" --identity /root/wrong.key", "key")
		e.expectFailure(t, "echo n | bootlet recover --backup /root/plain", "etcd goes back to the backup", "not confirmed")
		e.sh(t, "bootlet recover --dry-run | grep 'last good checkpoint'")
	})

	e.step(t, "scheduled backups are thinned to their number and their tiers, and show their age", func(t *testing.T) {
		const listed = "ls /var/backups/bootlet"
		// The first of each minute stays, so any other that is older than the newest two must go.
		const sameMinute = " | sed 's/..Z[.]tar$//' | uniq -d | wc -l"
		e.awaitOutput(t, "two backups of one minute", listed+" | tail -2"+sameMinute, "1")
		oldest := e.sh(t, listed+" | head -1")
		second := e.sh(t, listed+" | awk '{minute = substr($0, 1, length($0) - 7)} minute == last {found = $0} {last = minute} END {print found}'")
		e.await(t, "the later of the two to go", "[ ! -e /var/backups/bootlet/"+second+" ] && [ $("+listed+" | head -n -2"+sameMinute+") = 0 ]")
		e.expectOutput(t, listed+" | head -1", oldest)
		e.sh(t, "bootlet backup verify /var/backups/bootlet/$("+listed+" | tail -1); bootlet status | grep -i backup; curl -fs 127.0.0.1:10270/metrics | grep '^bootlet_backup'")
	})

	e.step(t, "a backup goes onto its own machine, however often that is killed, and watchers list again", func(t *testing.T) {
		e.sh(t, on("later", e.worker)+"; kubectl wait --for condition=Ready pod/later --timeout 4m")
		seen := e.sh(t, "kubectl create configmap later -o jsonpath='{.metadata.resourceVersion}'")
		for _, step := range []string{"Install keys", "Restore etcd", "Start the temporary", "Pivot to"} {
			e.sh(t, fromBackup+" >/root/log & until grep -q '^• "+step+"' /root/log; do kill -0 $!; sleep 0.02; done; sleep 0.2; kill -9 $!")
		}
		if out := e.sh(t, fromBackup); strings.Contains(out, "Restore etcd") {
			t.Errorf("etcd was restored again, after it had served:\n%s", out)
		}
		e.sh(t, "kubectl get --raw '/api/v1/configmaps?watch=1&timeoutSeconds=5&resourceVersion="+seen+"' | grep '\"code\":410'")
		e.worker.awaitOutput(t, "the worker to drop the pod that the backup lacks", "crictl ps -q --name later", "")
		e.sh(t, "test -s /var/lib/etcd/replaced-*/member/snap/db; test -s /var/lib/bootlet/replaced/*/kubernetes/pki/ca.key")
		e.expectWhole(t)
	})

	e.step(t, "deleted DaemonSets come back from the checkpoints, with the user's edits", func(t *testing.T) {
		e.sh(t, system+"delete ds kube-apiserver kube-controller-manager kube-scheduler")
		e.expectDiagnosis(t, "bootlet recover")
		e.sh(t, "bootlet recover --yes")
		e.expectOutput(t, editKept, "1")
		e.expectWhole(t)
	})

	e.step(t, "a host whose address has changed is mended by one command, and its worker by another", func(t *testing.T) {
		old := e.IP()
		moved := netip.AddrFrom4([4]byte{old.As4()[0], old.As4()[1], old.As4()[2], 222})
		e.sh(t, fmt.Sprintf("ip addr del %s/24 dev eth0; ip addr add %s/24 dev eth0; ip route replace default via %s", old, moved, e.Gateway()))
		e.expectFailure(t, "bootlet status", old.String(), moved.String(), "bootlet recover")
		e.sh(t, "bootlet recover --yes")
		e.sh(t, strings.Split(etcdMembers, " |\n")[0]+" | grep "+moved.String()+":2380")
		e.worker.sh(t, "bootlet recover --yes --server "+moved.String())
		e.expectWhole(t)

		// The lab gives it the first address again at its next boot.
		e.cut(t)
		e.boot(t)
		e.expectDiagnosis(t, old.String(), moved.String(), "bootlet recover")
		e.sh(t, "bootlet recover --yes")
		e.worker.sh(t, "bootlet recover --yes --server "+old.String())
		e.expectWhole(t)
	})

	e.step(t, "a controller manager that does no work is replaced, even with no checkpoint of a good one", func(t *testing.T) {
		e.sh(t, "systemctl stop bootlet; rm -r /var/lib/bootlet/checkpoints /opt/bootlet/spare/checkpoints")
		e.sh(t, addFlag("kube-controller-manager", "--controllers=-daemonset"))
		t.Log(e.sh(t, "bootlet recover --yes"))
		e.expectOutput(t, system+"get ds kube-controller-manager -o yaml | grep -c -e =-daemonset || true", "0")
		e.expectOutput(t, editKept, "1")
		e.expectWhole(t)
	})

	e.step(t, "with no DaemonSet, checkpoint, pod network or Service rule, etcd alone is enough", e.loseDaemonSets)

	host := newNode(t, blank)
	e.step(t, "a blank machine takes over", func(t *testing.T) {
		e.moveToBlankHost(t, host, "")
		e.expectOutput(t, editKept, "1")
	})
}

// loseQuorum leaves the last of three control-plane nodes alone for good.
func (c *controlPlanes) loseQuorum(t *testing.T) {
	survivor, lost := c.servers[2], c.servers[:2]
	c.worker.keepContainers(t, "coredns")
	survivor.expectFailure(t, "bootlet recover --yes --quorum-lost", "has a quorum")
	written := survivor.sh(t, "kubectl create secret generic last --from-literal word=written -o yaml")
	for _, n := range lost {
		n.cut(t)
	}
	survivor.expectDiagnosis(t, "quorum", "bootlet recover --quorum-lost")
	survivor.expectFailure(t, "bootlet recover --yes", "--quorum-lost")
	t.Log(survivor.sh(t, "bootlet recover --yes --quorum-lost"))
	survivor.expectOutput(t, "kubectl get secret last -o yaml", written)
	c.servers = []*node{survivor}
	c.awaitWhole(t)
	survivor.awaitWork(t)
}

func TestQuorumLost(t *testing.T) {
	c := &controlPlanes{servers: []*node{newCluster(t)}}
	c.worker = c.servers[0].add(t)
	c.grow(t)
	c.grow(t)
	c.awaitWhole(t)
	t.Run("the survivor goes on alone", c.loseQuorum)
	c.grow(t)
	c.awaitWhole(t)
}
