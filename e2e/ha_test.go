//go:build e2e

package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/bootlet/bootlet/e2e/framework"
	"github.com/bootlet/bootlet/hack/lab"
)

// loseServer makes one server unreachable, checks that the cluster keeps working, and restores the server. If long is set,
// the outage lasts longer than a Node's grace period.
func loseServer(t *testing.T, c *framework.HACluster, lost *framework.Node, long bool, fault, restore func(*framework.Node, *testing.T)) {
	t.Helper()
	survivor := c.ServersExcept(lost)[0]
	ofWorker := "kubectl get node " + c.Worker.Name + ` -o jsonpath='{.status.conditions[?(@.type=="Ready")].lastTransitionTime}'`
	readySince := survivor.Sh(t, ofWorker)
	c.Worker.ForbidRestarts(t)
	fault(lost, t)
	c.Worker.WaitFor(t, "a write through the worker's proxy", framework.KubectlAsNode+"annotate --overwrite node $(hostname) at=$(date +%N)")
	lease := "kubectl -n kube-node-lease get lease " + c.Worker.Name + " -o jsonpath='{.spec.renewTime}'"
	survivor.WaitFor(t, "the worker's kubelet to renew its Lease", fmt.Sprintf(`now=$(%s); [ "$now" != '%s' ]`, lease, survivor.Sh(t, lease)))
	survivor.WaitForEndpoints(t, c.ServersExcept(lost)...)
	if long {
		survivor.WaitFor(t, "the lost node to become NotReady", "kubectl get node "+lost.Name+" | grep NotReady")
		survivor.RunJob(t)
	}
	restore(lost, t)
	c.WaitHealthy(t)
	survivor.ExpectOutput(t, ofWorker, readySince)
}

// loseAllPower cuts the power of every node, and checks that the cluster returns offline with its last write.
func loseAllPower(t *testing.T, c *framework.HACluster) {
	t.Helper()
	all := append(slices.Clone(c.Servers), c.Worker)
	c.Servers[0].Sh(t, "kubectl create configmap acknowledged")
	c.Worker.StopServices(t, lab.Registry, lab.FileServer)
	for _, n := range all {
		n.CutPower(t)
	}
	// The worker must use its stored list of API servers, because the one that it joined through boots last.
	for _, n := range slices.Backward(all[1:]) {
		n.Boot(t)
	}
	c.Worker.WaitFor(t, "the API, without the first node", framework.KubectlAsNode+"annotate --overwrite node $(hostname) at=$(date +%N)")
	all[0].Boot(t)
	c.WaitHealthy(t)
	c.Servers[1].Sh(t, "kubectl delete configmap acknowledged")
}

func TestCoreHighAvailability(t *testing.T) {
	c := &framework.HACluster{Servers: []*framework.Node{framework.NewCluster(t)}}
	c.Worker = c.Servers[0].AddNode(t)
	c.AddServer(t)
	c.AddServer(t)
	c.WaitHealthy(t)
	t.Run("the first node loses power", func(t *testing.T) {
		loseServer(t, c, c.Servers[0], false, (*framework.Node).CutPower, (*framework.Node).Boot)
	})
	c.WaitHealthy(t)
	t.Run("two nodes are lost, and the survivor continues alone", func(t *testing.T) { loseQuorum(t, c) })
	c.AddServer(t)
	c.WaitHealthy(t)
}

func TestControlPlaneNodes(t *testing.T) {
	first := framework.NewCluster(t)
	c := &framework.HACluster{Servers: []*framework.Node{first}, Worker: first.AddNode(t)}
	second := framework.NewWatchedNode(t)
	second.Subtest(t, "a failed join leaves no member, and can be run again", func(t *testing.T) { failToJoin(t, first, second) })
	c.Servers = append(c.Servers, second)
	c.AddServer(t)
	c.WaitHealthy(t)

	t.Run("the first node is partitioned", func(t *testing.T) {
		loseServer(t, c, first, true, (*framework.Node).Partition, (*framework.Node).Heal)
	})
	t.Run("the second node loses power", func(t *testing.T) {
		loseServer(t, c, second, false, (*framework.Node).CutPower, (*framework.Node).Boot)
	})
	t.Run("the third node is partitioned", func(t *testing.T) {
		loseServer(t, c, c.Servers[2], false, (*framework.Node).Partition, (*framework.Node).Heal)
	})
	t.Run("all nodes lose power", func(t *testing.T) { loseAllPower(t, c) })

	t.Run("a dead first node is removed, but never at the cost of quorum", func(t *testing.T) {
		first.CutPower(t)
		second.WaitFor(t, "the API", "kubectl get --raw /readyz")
		second.ExpectFailure(t, "bootlet node remove --yes "+c.Servers[2].Name, "quorum", first.Name)
		second.Sh(t, "bootlet node remove --yes "+first.Name)
		c.Servers = c.Servers[1:]
		c.WaitHealthy(t)
	})
	c.AddServer(t)
	c.WaitHealthy(t)

	third := c.Servers[1]
	third.Subtest(t, "a node that loses its role while it is off drops its checkpoints", func(t *testing.T) {
		third.CutPower(t)
		second.WaitFor(t, "the label to go", "kubectl label node "+third.Name+" node-role.kubernetes.io/control-plane-")
		third.Boot(t)
		third.WaitForOutput(t, "its checkpoints to go",
			"find /var/lib/bootlet/checkpoints /opt/bootlet/spare/checkpoints /run/bootlet/checkpoints /etc/kubernetes/manifests "+
				"-type f -printf '%f\n' 2>/dev/null || true", "etcd.yaml")
		third.WaitForOutput(t, "its control plane to end", "crictl ps -q --name 'kube-(apiserver|controller-manager|scheduler)'", "")
		second.WaitHealthy(t)
	})
	third.Subtest(t, "a running member is removed, and joins again", func(t *testing.T) {
		second.Sh(t, "bootlet node remove --yes "+third.Name)
		second.WaitForOutput(t, "etcd's members", framework.ListEtcdMembers, framework.NodeNames(c.ServersExcept(third)...))
		third.Sh(t, second.JoinCommand(t, "--control-plane"))
		c.WaitHealthy(t)
	})
}

// failToJoin makes a control-plane join of second fail in three ways, checks what each leaves behind, and then joins it.
func failToJoin(t *testing.T, first, second *framework.Node) {
	const block = "iptables -%s %s -p tcp --dport %d -j DROP"
	command := first.JoinCommand(t, "--control-plane")
	first.Sh(t, `! kubectl -n kube-system get secrets -o go-template='{{range .items}}{{range .data}}{{base64decode .}}{{end}}{{end}}' | `+
		`grep -a -e 'PRIVATE KEY' -e LS0tLS1CRUdJTi`)
	second.ExpectRefusal(t, regexp.MustCompile(`--key \w+`).ReplaceAllString(command, "--key "+strings.Repeat("0", 64)), "key")

	// The join fails before the learner is promoted: its etcd peers are unreachable.
	second.Sh(t, fmt.Sprintf(block, "I", "OUTPUT", 2380))
	second.ExpectFailure(t, command+" --timeout 30s", "stays a worker")
	first.ExpectOutput(t, framework.ListEtcdMembers, first.Name)
	second.Sh(t, fmt.Sprintf(block, "D", "OUTPUT", 2380))

	// The join fails after the promotion: another program has the API server's port.
	second.Sh(t, "systemd-run --unit squatter busybox httpd -f -p 6443")
	second.ExpectFailure(t, command+" --timeout 45s", "kube-apiserver", "stays a worker")
	first.WaitForOutput(t, "etcd's members", framework.ListEtcdMembers, first.Name)
	second.ExpectOutput(t, framework.ListControlPlaneKeys, "")
	second.Sh(t, "systemctl stop squatter")

	second.Sh(t, command)
	id, _, _ := strings.Cut(regexp.MustCompile(`--token (\S+)`).FindStringSubmatch(command)[1], ".")
	first.Sh(t, "bootlet token delete "+id+"; ! kubectl -n kube-system get secrets,roles,rolebindings | grep "+id)
}
