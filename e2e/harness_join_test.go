//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/bootlet/bootlet/hack/lab"
)

const (
	// footprint lists what a host that is blank does not have.
	footprint = `find /etc/kubernetes /var/lib/{bootlet,kubelet,etcd} /opt/bootlet /run/bootlet /etc/systemd/system/{bootlet*,kubelet*} -type f 2>/dev/null || true`
	// asNode runs kubectl with the node's own credential, and so through its proxy.
	asNode = "kubectl --kubeconfig /etc/kubernetes/kubelet.conf --request-timeout 2s "
)

// joinCommand makes a token on this control-plane node.
func (n *node) joinCommand(t *testing.T, flags ...string) string {
	t.Helper()
	return n.sh(t, "bootlet token create "+strings.Join(flags, " "))
}

// newMember is a blank node that is watched for a second kubelet.
func newMember(t *testing.T) *node {
	t.Helper()
	n := newNode(t)
	n.forbidTwoKubelets(t)
	return n
}

// add joins a new node to this control-plane node's cluster.
func (n *node) add(t *testing.T, tokenFlags ...string) *node {
	t.Helper()
	member := newMember(t)
	t.Log(member.sh(t, n.joinCommand(t, tokenFlags...)))
	return member
}

// expectRefusal runs a join that must fail for its own reason, and leave the host blank.
func (n *node) expectRefusal(t *testing.T, script string, texts ...string) {
	t.Helper()
	n.expectFailure(t, script, texts...)
	n.expectOutput(t, footprint, "")
}

// background starts a script. The function that it returns waits for the result.
func (n *node) background(t *testing.T, script string) func() result {
	done := make(chan result, 1)
	go func() { done <- n.run(t, script) }()
	return func() result { return <-done }
}

// on is a script that starts a web server on the pod network of a node.
func on(name string, where *node) string {
	return fmt.Sprintf(`kubectl run %s --image %s --overrides '{"spec":{"nodeName":"%s","terminationGracePeriodSeconds":1}}' -- sh -c 'hostname >/tmp/index.html; exec httpd -f -h /tmp'`,
		name, lab.BusyboxImage, where.Name)
}

// awaitTraffic waits until each pod reaches each other one, and the API by its Service's name.
func (n *node) awaitTraffic(t *testing.T, pods ...string) {
	t.Helper()
	for i, from := range pods {
		to := pods[(i+1)%len(pods)]
		n.awaitOutput(t, from+" to reach "+to,
			fmt.Sprintf("kubectl exec %s -- timeout 3 wget -qO- http://$(kubectl get pod %s -o jsonpath='{.status.podIP}')", from, to), to)
		n.await(t, from+" to reach the API", "kubectl exec "+from+" -- timeout 5 nc -w 3 kubernetes.default 443 -e true")
	}
}

// etcdMembers is a script that prints the names of etcd's voters, and "learner" for each of the others.
const etcdMembers = system + `exec etcd-$(hostname) -- etcdctl --cacert /etc/kubernetes/pki/etcd/ca.crt \
	--cert /etc/kubernetes/pki/etcd/peer.crt --key /etc/kubernetes/pki/etcd/peer.key member list |
	awk -F', ' '{ print ($6 == "true" ? "learner" : $3) }' | sort | xargs`

func namesOf(nodes ...*node) string {
	var names []string
	for _, n := range nodes {
		names = append(names, n.Name)
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

// awaitEndpoints waits until the kubernetes Service names just these nodes.
func (n *node) awaitEndpoints(t *testing.T, nodes ...*node) {
	t.Helper()
	var addresses []string
	for _, server := range nodes {
		addresses = append(addresses, server.IP().String())
	}
	slices.Sort(addresses)
	n.awaitOutput(t, "the API's endpoints", "kubectl get endpointslice kubernetes -o jsonpath='{.endpoints[*].addresses[*]}'", strings.Join(addresses, " "))
}
