//go:build e2e

package e2e

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/bootlet/bootlet/e2e/framework"
)

const (
	pkiDir = "/etc/kubernetes/pki/"
	// leafCount is the number of leaf certificates on a control-plane node.
	leafCount = 12
	// readsLogs makes the API server call the kubelet, so it needs the certificates of both.
	readsLogs = "kubectl -n kube-system logs --tail 1 etcd-$(hostname)"
)

// backdate signs a certificate again, as if it had been issued age ago for one year. Nodes share the machine's clock, so a
// test cannot move theirs.
func backdate(t *testing.T, n *framework.Node, authority string, certificate []byte, age time.Duration) (backdated, rest []byte) {
	t.Helper()
	both := []byte(n.Sh(t, "cat "+pkiDir+authority+".{crt,key}"))
	ca, err := tls.X509KeyPair(both, both)
	framework.Must(t, err)
	block, rest := pem.Decode(certificate)
	leaf, err := x509.ParseCertificate(block.Bytes)
	framework.Must(t, err)
	leaf.NotBefore = time.Now().Add(-age)
	leaf.NotAfter = leaf.NotBefore.AddDate(1, 0, 0)
	block.Bytes, err = x509.CreateCertificate(rand.Reader, leaf, ca.Leaf, leaf.PublicKey, ca.PrivateKey)
	framework.Must(t, err)
	return pem.EncodeToMemory(block), rest
}

func backdateFile(t *testing.T, n *framework.Node, authority, path string, age time.Duration) {
	t.Helper()
	backdated, rest := backdate(t, n, authority, []byte(n.Sh(t, "cat "+path)+"\n"), age)
	n.Write(t, n.Sh(t, "realpath "+path), string(backdated)+string(rest), 0o600)
}

func backdateKubeconfig(t *testing.T, n *framework.Node, name string, age time.Duration) {
	t.Helper()
	path := "/etc/kubernetes/" + name + ".conf"
	kubeconfig, err := clientcmd.Load([]byte(n.Sh(t, "cat "+path)))
	framework.Must(t, err)
	for _, user := range kubeconfig.AuthInfos {
		user.ClientCertificateData, _ = backdate(t, n, "ca", user.ClientCertificateData, age)
	}
	content, err := clientcmd.Write(*kubeconfig)
	framework.Must(t, err)
	n.Write(t, path, string(content), 0o600)
}

// expectExpiredLeavesRenewed expires every leaf certificate of a control-plane node, and checks that a boot renews them.
func expectExpiredLeavesRenewed(t *testing.T, n *framework.Node) {
	const age = 400 * 24 * time.Hour
	// Neither service may renew anything before the power is cut.
	n.Sh(t, "systemctl stop bootlet kubelet")
	for authority, leaves := range map[string]string{
		"ca": "apiserver apiserver-kubelet-client", "front-proxy-ca": "front-proxy-client",
		"etcd/ca": "etcd/server etcd/peer etcd/healthcheck-client apiserver-etcd-client",
	} {
		for leaf := range strings.FieldsSeq(leaves) {
			backdateFile(t, n, authority, pkiDir+leaf+".crt", age)
		}
	}
	for _, kind := range []string{"client", "server"} {
		backdateFile(t, n, "ca", "/var/lib/kubelet/pki/kubelet-"+kind+"-current.pem", age)
	}
	for _, name := range []string{"admin", "controller-manager", "scheduler"} {
		backdateKubeconfig(t, n, name, age)
	}
	n.ExpectFailure(t, "bootlet certs check", fmt.Sprint(leafCount, " expired"))
	n.PowerCycleOffline(t)
	n.WaitHealthy(t)
	n.WaitFor(t, "a pod's log", readsLogs)
	n.Sh(t, "bootlet certs check")
	if k := n.Status(t).Kubelet; k.Fallbacks > 0 {
		t.Errorf("a kubelet started with an expired certificate: %+v", k)
	}
}

func TestCertificatesOnANode(t *testing.T) {
	n := framework.NewCluster(t)
	n.Sh(t, "rm -r /var/lib/bootlet/assets")

	n.Subtest(t, "leaves that expired while it was off are renewed at boot", func(t *testing.T) { expectExpiredLeavesRenewed(t, n) })

	n.Subtest(t, "the node's report matches its files", func(t *testing.T) {
		// A user who is not root cannot read the node's files, and sees only the report.
		n.Sh(t, "install -m 644 /etc/kubernetes/admin.conf /tmp/admin.conf")
		const check = "bootlet certs check -o json --kubeconfig /tmp/admin.conf"
		own := n.Sh(t, check)
		n.WaitForOutput(t, "the report", "setpriv --reuid 65534 --regid 65534 --clear-groups "+check, own)
		if got := strings.Count(own, `"state": "ok"`); got != leafCount+3 {
			t.Errorf("%d certificates are ok:\n%s", got, own)
		}
	})

	n.Subtest(t, "the agent renews an ageing leaf, and restarts only the component that uses it", func(t *testing.T) {
		const scheduler = "crictl ps -q --name '^kube-scheduler$'"
		n.ForbidRestarts(t, "kube-scheduler")
		n.ForbidChange(t, "echo "+framework.KubeletPID)
		before := n.Sh(t, scheduler)
		n.Sh(t, "systemctl stop bootlet")
		backdateKubeconfig(t, n, "scheduler", 340*24*time.Hour)
		n.ExpectFailure(t, "bootlet certs check", "1 late")
		n.Sh(t, "systemctl start bootlet")
		n.WaitFor(t, "the renewal", "bootlet certs check; ["+` "$(`+scheduler+`)" != `+before+" ]")
		n.WaitHealthy(t)
	})

	n.Subtest(t, "a node checks and renews its certificates with the API down", func(t *testing.T) {
		const (
			expiries = "{ bootlet certs check || true; } | awk '$3 == \"leaf\" { print $2, $4 }'"
			// served prints the certificate that a port presents, even if the server then rejects the client.
			served = "{ curl -sk -m 5 -o /dev/null -w '%%{certs}' https://127.0.0.1:%d || true; } | sed -n '/BEGIN CERT/,/END CERT/p'"
		)
		n.ForbidChange(t, "crictl ps -q --name '^etcd$'")
		before := strings.Split(n.Sh(t, expiries), "\n")
		n.Sh(t, framework.SignalContainer("STOP", "etcd"))
		n.ExpectFailure(t, "bootlet certs check", "the other nodes' are unknown", pkiDir+"apiserver.crt")
		t.Log(n.Sh(t, "bootlet certs renew --local --timeout "+framework.WaitTimeout().String()))
		n.Sh(t, framework.SignalContainer("CONT", "etcd"))
		n.WaitHealthy(t)
		n.WaitFor(t, "a pod's log", readsLogs)
		after := strings.Split(n.Sh(t, expiries), "\n")
		if len(after) != leafCount || slices.ContainsFunc(after, func(line string) bool { return slices.Contains(before, line) }) {
			t.Errorf("not every leaf is new:\nbefore %q\nafter  %q", before, after)
		}
		for port, path := range map[int]string{
			6443: pkiDir + "apiserver.crt", 2379: pkiDir + "etcd/server.crt", 10250: "/var/lib/kubelet/pki/kubelet-server-current.pem",
		} {
			n.WaitForOutput(t, fmt.Sprint("the new certificate on port ", port), fmt.Sprintf(served, port),
				n.Sh(t, "sed -n '/BEGIN CERT/,/END CERT/p' "+path))
		}
	})
}
