//go:build e2e

package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/bootlet/bootlet/hack/lab"
)

// controlPlanes are the three control-plane nodes of a cluster that began with the first, and a worker from before it grew.
type controlPlanes struct {
	servers []*node
	worker  *node
}

func (c *controlPlanes) grow(t *testing.T) {
	t.Helper()
	c.servers = append(c.servers, c.servers[0].add(t, "--control-plane"))
}

func (c *controlPlanes) without(lost *node) []*node {
	return slices.DeleteFunc(slices.Clone(c.servers), func(n *node) bool { return n == lost })
}

func (c *controlPlanes) awaitWhole(t *testing.T) {
	t.Helper()
	for _, server := range c.servers {
		server.awaitHealthy(t)
	}
	c.servers[0].awaitEndpoints(t, c.servers...)
	c.servers[0].awaitOutput(t, "etcd's members", etcdMembers, namesOf(c.servers...))
}

// lose takes one server away for longer than a Node's grace period, if long is set, and brings it back.
func (c *controlPlanes) lose(t *testing.T, lost *node, long bool, fault, mend func(*node, *testing.T)) {
	t.Helper()
	survivor := c.without(lost)[0]
	ofWorker := "kubectl get node " + c.worker.Name + ` -o jsonpath='{.status.conditions[?(@.type=="Ready")].lastTransitionTime}'`
	readySince := survivor.sh(t, ofWorker)
	c.worker.keepContainers(t)
	fault(lost, t)
	c.worker.await(t, "a write through the worker's proxy", asNode+"annotate --overwrite node $(hostname) at=$(date +%N)")
	lease := "kubectl -n kube-node-lease get lease " + c.worker.Name + " -o jsonpath='{.spec.renewTime}'"
	survivor.await(t, "the worker's kubelet to renew its Lease", fmt.Sprintf(`now=$(%s); [ "$now" != '%s' ]`, lease, survivor.sh(t, lease)))
	survivor.awaitEndpoints(t, c.without(lost)...)
	if long {
		survivor.await(t, "the lost node to be missed", "kubectl get node "+lost.Name+" | grep NotReady")
		survivor.awaitWork(t)
	}
	mend(lost, t)
	c.awaitWhole(t)
	survivor.expectOutput(t, ofWorker, readySince)
}

func (c *controlPlanes) loseAllPower(t *testing.T) {
	t.Helper()
	all := append(slices.Clone(c.servers), c.worker)
	c.servers[0].sh(t, "kubectl create configmap acknowledged")
	c.worker.stopServices(t, lab.Registry, lab.FileServer)
	for _, n := range all {
		n.cut(t)
	}
	// The worker must find the others from what it remembers: the server that it joined through is the last to boot.
	for _, n := range slices.Backward(all[1:]) {
		n.boot(t)
	}
	c.worker.await(t, "the API, without the first node", asNode+"annotate --overwrite node $(hostname) at=$(date +%N)")
	all[0].boot(t)
	c.awaitWhole(t)
	c.servers[1].sh(t, "kubectl delete configmap acknowledged")
}

func TestCoreHighAvailability(t *testing.T) {
	c := &controlPlanes{servers: []*node{newCluster(t)}}
	c.worker = c.servers[0].add(t)
	c.grow(t)
	c.grow(t)
	c.awaitWhole(t)
	t.Run("the first node loses power", func(t *testing.T) { c.lose(t, c.servers[0], false, (*node).cut, (*node).boot) })
}

func TestControlPlaneNodes(t *testing.T) {
	first := newCluster(t)
	c := &controlPlanes{servers: []*node{first}, worker: first.add(t)}
	second := newMember(t)
	second.subtest(t, "a failed join leaves no member, and can be run again", func(t *testing.T) { failToJoin(t, first, second) })
	c.servers = append(c.servers, second)
	c.grow(t)
	c.awaitWhole(t)

	t.Run("the first node is partitioned", func(t *testing.T) { c.lose(t, first, true, (*node).partition, (*node).heal) })
	t.Run("the second node loses power", func(t *testing.T) { c.lose(t, second, false, (*node).cut, (*node).boot) })
	t.Run("the third node is partitioned", func(t *testing.T) { c.lose(t, c.servers[2], false, (*node).partition, (*node).heal) })
	t.Run("all nodes lose power", c.loseAllPower)

	t.Run("a dead first node is removed, but never at the cost of quorum", func(t *testing.T) {
		first.cut(t)
		second.await(t, "the API", "kubectl get --raw /readyz")
		second.expectFailure(t, "bootlet node remove --yes "+c.servers[2].Name, "quorum", first.Name)
		second.sh(t, "bootlet node remove --yes "+first.Name)
		c.servers = c.servers[1:]
		c.awaitWhole(t)
	})
	c.grow(t)
	c.awaitWhole(t)

	third := c.servers[1]
	third.subtest(t, "a node that loses its role while it is off drops its checkpoints", func(t *testing.T) {
		third.cut(t)
		second.await(t, "the label to go", "kubectl label node "+third.Name+" node-role.kubernetes.io/control-plane-")
		third.boot(t)
		third.awaitOutput(t, "its checkpoints to go",
			"find /var/lib/bootlet/checkpoints /opt/bootlet/spare/checkpoints /run/bootlet/checkpoints /etc/kubernetes/manifests -type f -printf '%f\n' 2>/dev/null || true", "etcd.yaml")
		third.awaitOutput(t, "its control plane to end", "crictl ps -q --name 'kube-(apiserver|controller-manager|scheduler)'", "")
		second.awaitHealthy(t)
	})
	third.subtest(t, "a living member is removed, and joins again", func(t *testing.T) {
		second.sh(t, "bootlet node remove --yes "+third.Name)
		second.awaitOutput(t, "etcd's members", etcdMembers, namesOf(c.without(third)...))
		third.sh(t, second.joinCommand(t, "--control-plane"))
		c.awaitWhole(t)
	})
}

func failToJoin(t *testing.T, first, second *node) {
	const block = "iptables -%s %s -p tcp --dport %d -j DROP"
	command := first.joinCommand(t, "--control-plane")
	first.sh(t, "! "+system+`get secrets -o go-template='{{range .items}}{{range .data}}{{base64decode .}}{{end}}{{end}}' | grep -a -e 'PRIVATE KEY' -e LS0tLS1CRUdJTi`)
	second.expectRefusal(t, regexp.MustCompile(`--key \w+`).ReplaceAllString(command, "--key "+strings.Repeat("0", 64)), "key")

	// Before the promotion: its peers are out of reach.
	second.sh(t, fmt.Sprintf(block, "I", "OUTPUT", 2380))
	second.expectFailure(t, command+" --timeout 30s", "stays a worker")
	first.expectOutput(t, etcdMembers, first.Name)
	second.sh(t, fmt.Sprintf(block, "D", "OUTPUT", 2380))

	// After it: another program takes the API server's port.
	second.sh(t, "systemd-run --unit squatter busybox httpd -f -p 6443")
	second.expectFailure(t, command+" --timeout 45s", "kube-apiserver", "stays a worker")
	first.awaitOutput(t, "etcd's members", etcdMembers, first.Name)
	second.expectOutput(t, controlPlaneKeys, "")
	second.sh(t, "systemctl stop squatter")

	second.sh(t, command)
	id, _, _ := strings.Cut(regexp.MustCompile(`--token (\S+)`).FindStringSubmatch(command)[1], ".")
	first.sh(t, "bootlet token delete "+id+"; ! "+system+"get secrets,roles,rolebindings | grep "+id)
}
