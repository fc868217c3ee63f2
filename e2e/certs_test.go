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
)

const (
	pkiDir = "/etc/kubernetes/pki/"
	// leafCount is how many leaves a control-plane node has.
	leafCount = 12
	// readsLogs goes from the API server to the kubelet, so it needs the certificates of both.
	readsLogs = system + "logs --tail 1 etcd-$(hostname)"
)

// backdate signs a certificate of the node again, as if it were issued age ago for a year. Nodes share the machine's clock.
func (n *node) backdate(t *testing.T, authority string, certificate []byte, age time.Duration) (forged, rest []byte) {
	t.Helper()
	both := []byte(n.sh(t, "cat "+pkiDir+authority+".{crt,key}"))
	ca, err := tls.X509KeyPair(both, both)
	must(t, err)
	block, rest := pem.Decode(certificate)
	leaf, err := x509.ParseCertificate(block.Bytes)
	must(t, err)
	leaf.NotBefore = time.Now().Add(-age)
	leaf.NotAfter = leaf.NotBefore.AddDate(1, 0, 0)
	block.Bytes, err = x509.CreateCertificate(rand.Reader, leaf, ca.Leaf, leaf.PublicKey, ca.PrivateKey)
	must(t, err)
	return pem.EncodeToMemory(block), rest
}

func (n *node) backdateFile(t *testing.T, authority, path string, age time.Duration) {
	t.Helper()
	forged, rest := n.backdate(t, authority, []byte(n.sh(t, "cat "+path)+"\n"), age)
	n.write(t, n.sh(t, "realpath "+path), string(forged)+string(rest), 0o600)
}

func (n *node) backdateKubeconfig(t *testing.T, name string, age time.Duration) {
	t.Helper()
	path := "/etc/kubernetes/" + name + ".conf"
	kubeconfig, err := clientcmd.Load([]byte(n.sh(t, "cat "+path)))
	must(t, err)
	for _, user := range kubeconfig.AuthInfos {
		user.ClientCertificateData, _ = n.backdate(t, "ca", user.ClientCertificateData, age)
	}
	content, err := clientcmd.Write(*kubeconfig)
	must(t, err)
	n.write(t, path, string(content), 0o600)
}

// expiredWhileOff has every leaf of a control-plane node expire, and boots it.
func expiredWhileOff(t *testing.T, n *node) {
	const age = 400 * 24 * time.Hour
	// Neither may mend anything before the power goes.
	n.sh(t, "systemctl stop bootlet kubelet")
	for authority, leaves := range map[string]string{
		"ca": "apiserver apiserver-kubelet-client", "front-proxy-ca": "front-proxy-client",
		"etcd/ca": "etcd/server etcd/peer etcd/healthcheck-client apiserver-etcd-client",
	} {
		for leaf := range strings.FieldsSeq(leaves) {
			n.backdateFile(t, authority, pkiDir+leaf+".crt", age)
		}
	}
	for _, kind := range []string{"client", "server"} {
		n.backdateFile(t, "ca", "/var/lib/kubelet/pki/kubelet-"+kind+"-current.pem", age)
	}
	for _, name := range []string{"admin", "controller-manager", "scheduler"} {
		n.backdateKubeconfig(t, name, age)
	}
	n.expectFailure(t, "bootlet certs check", fmt.Sprint(leafCount, " expired"))
	n.powerCut(t)
	n.awaitHealthy(t)
	n.await(t, "a pod's log", readsLogs)
	n.sh(t, "bootlet certs check")
	if k := n.status(t).Kubelet; k.Fallbacks > 0 {
		t.Errorf("a kubelet started with an expired certificate: %+v", k)
	}
}

func TestCertificatesOnANode(t *testing.T) {
	n := newCluster(t)
	n.sh(t, "rm -r /var/lib/bootlet/assets")

	n.subtest(t, "leaves that expired while it was off are renewed at boot", func(t *testing.T) { expiredWhileOff(t, n) })

	n.subtest(t, "its report lists what its files hold", func(t *testing.T) {
		// A user who is not root cannot read the node's files, and sees only the report.
		n.sh(t, "install -m 644 /etc/kubernetes/admin.conf /tmp/admin.conf")
		const check = "bootlet certs check -o json --kubeconfig /tmp/admin.conf"
		own := n.sh(t, check)
		n.awaitOutput(t, "the report", "setpriv --reuid 65534 --regid 65534 --clear-groups "+check, own)
		if got := strings.Count(own, `"state": "ok"`); got != leafCount+3 {
			t.Errorf("%d certificates are well:\n%s", got, own)
		}
	})

	n.subtest(t, "the agent renews an ageing leaf, and restarts only its holder", func(t *testing.T) {
		const scheduler = "crictl ps -q --name '^kube-scheduler$'"
		n.keepContainers(t, "kube-scheduler")
		n.keepOutput(t, "echo "+seated)
		before := n.sh(t, scheduler)
		n.sh(t, "systemctl stop bootlet")
		n.backdateKubeconfig(t, "scheduler", 340*24*time.Hour)
		n.expectFailure(t, "bootlet certs check", "1 late")
		n.sh(t, "systemctl start bootlet")
		n.await(t, "the renewal", "bootlet certs check; ["+` "$(`+scheduler+`)" != `+before+" ]")
		n.awaitHealthy(t)
	})

	n.subtest(t, "it checks and renews its own with the API down", func(t *testing.T) {
		const (
			expiries = "{ bootlet certs check || true; } | awk '$3 == \"leaf\" { print $2, $4 }'"
			// served prints the certificate that a port shows, whether or not it then takes the client.
			served = "{ curl -sk -m 5 -o /dev/null -w '%%{certs}' https://127.0.0.1:%d || true; } | sed -n '/BEGIN CERT/,/END CERT/p'"
		)
		n.keepOutput(t, "crictl ps -q --name '^etcd$'")
		before := strings.Split(n.sh(t, expiries), "\n")
		n.sh(t, signalContainer("STOP", "etcd"))
		n.expectFailure(t, "bootlet certs check", "the other nodes' are unknown", pkiDir+"apiserver.crt")
		t.Log(n.sh(t, "bootlet certs renew --local --timeout "+patience().String()))
		n.sh(t, signalContainer("CONT", "etcd"))
		n.awaitHealthy(t)
		n.await(t, "a pod's log", readsLogs)
		after := strings.Split(n.sh(t, expiries), "\n")
		if len(after) != leafCount || slices.ContainsFunc(after, func(line string) bool { return slices.Contains(before, line) }) {
			t.Errorf("not every leaf is new:\nbefore %q\nafter  %q", before, after)
		}
		for port, path := range map[int]string{6443: pkiDir + "apiserver.crt", 2379: pkiDir + "etcd/server.crt", 10250: "/var/lib/kubelet/pki/kubelet-server-current.pem"} {
			n.awaitOutput(t, fmt.Sprint("the new certificate on port ", port), fmt.Sprintf(served, port), n.sh(t, "sed -n '/BEGIN CERT/,/END CERT/p' "+path))
		}
	})
}
