//go:build e2e

package e2e

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"testing"
	"time"

	"github.com/bootlet/bootlet/e2e/framework"
)

// TestJoinWithCredentials joins a node with credentials, renews its expired certificate and removes it. It runs on IPv6 only, so
// that a join is also tested with such addresses.
func TestJoinWithCredentials(t *testing.T) {
	cp := framework.NewCluster(t, framework.IPv6Only)
	worker := framework.NewNode(t, framework.IPv6Only)
	worker.ForbidTwoKubelets(t)

	worker.Subtest(t, "a host joins with credentials and no token, though the join is killed several times", func(t *testing.T) {
		cp.Sh(t, "bootlet node policy manual")
		cp.ExpectFailure(t, "bootlet node credentials --file - "+cp.Name, "--replace")
		worker.Write(t, "/root/node.conf", cp.Sh(t, "bootlet node credentials --file - "+worker.Name), 0o600)
		for _, sign := range []string{"/etc/kubernetes/pki/ca.crt", "/opt/bootlet/bin/bootlet", "/var/lib/bootlet/node.json"} {
			worker.Sh(t, "bootlet join --credentials /root/node.conf & until [ -e "+sign+" ]; do kill -0 $!; done; kill -9 $!")
		}
		worker.Sh(t, "bootlet join --credentials /root/node.conf")
		cp.Sh(t, "bootlet node policy automatic\n"+framework.RunWebPod("a", cp)+"\n"+framework.RunWebPod("b", worker))
		cp.WaitHealthy(t)
	})

	worker.Subtest(t, "a worker that is off until its certificate expires says so, and is enrolled again", func(t *testing.T) {
		uid := "kubectl get node " + worker.Name + " -o jsonpath='{.metadata.uid}'"
		cp.ForbidChange(t, uid)
		expiry := shortenCertificate(t, worker, cp, 10*time.Second)
		worker.CutPower(t)
		time.Sleep(time.Until(expiry.Add(time.Second)))
		worker.Boot(t)
		worker.ExpectFailure(t, "bootlet status", "certificate expired", "bootlet token create --node "+worker.Name)
		worker.WaitFor(t, "the agent to say so", "journalctl -b -u bootlet | grep 'certificate expired'")
		worker.ExpectFailure(t, cp.JoinCommand(t), "in use")
		worker.Sh(t, cp.JoinCommand(t, "--node", worker.Name))
		cp.WaitHealthy(t)
		cp.WaitFor(t, "its pod", "kubectl exec b -- true")
	})

	cp.Subtest(t, "a drain that a budget blocks removes nothing, and a dead node needs none", func(t *testing.T) {
		cp.Sh(t, "kubectl create pdb whole --selector run=b --min-available 1")
		cp.WaitFor(t, "the budget", "kubectl get pdb whole -o jsonpath='{.status.currentHealthy}' | grep 1")
		cp.ExpectFailure(t, "bootlet node remove --yes --delete-bare-pods --timeout 5s "+worker.Name, "default/b", "whole")
		cp.ExpectOutput(t, "kubectl get node "+worker.Name+" -o jsonpath='{.spec.unschedulable}'", "")
		cp.ExpectFailure(t, "bootlet node remove --yes "+cp.Name, "last")
		worker.CutPower(t)
		cp.Sh(t, "kubectl delete pdb whole; bootlet node remove --yes --delete-bare-pods "+worker.Name)
		cp.WaitHealthy(t)
	})
}

// shortenCertificate replaces the node's certificate with one that expires soon, and returns that time. Nodes share the
// machine's clock, so a test cannot move theirs.
func shortenCertificate(t *testing.T, n, cp *framework.Node, life time.Duration) time.Time {
	t.Helper()
	const path = "/var/lib/kubelet/pki/kubelet-client-first.pem"
	ca, err := tls.X509KeyPair([]byte(cp.Sh(t, "cat /etc/kubernetes/pki/ca.crt")), []byte(cp.Sh(t, "cat /etc/kubernetes/pki/ca.key")))
	framework.Must(t, err)
	both := []byte(n.Sh(t, "cat "+path))
	own, err := tls.X509KeyPair(both, both)
	framework.Must(t, err)
	own.Leaf.NotAfter = time.Now().Add(life)
	der, err := x509.CreateCertificate(rand.Reader, own.Leaf, ca.Leaf, own.Leaf.PublicKey, ca.PrivateKey)
	framework.Must(t, err)
	_, key := pem.Decode(both)
	n.Write(t, path, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))+string(key)+"\n", 0o600)
	return own.Leaf.NotAfter
}

// TestEndpoint runs a cluster behind --endpoint. A redirected port on the first node plays the user's load balancer.
func TestEndpoint(t *testing.T) {
	cp := framework.NewWatchedNode(t)
	cp.Sh(t, fmt.Sprintf(`for chain in PREROUTING OUTPUT; do
			iptables -t nat -A $chain -d %s -p tcp --dport 8443 -j REDIRECT --to-ports 6443
		done
		bootlet up --endpoint %[1]s:8443`, cp.IP()))
	worker := cp.AddNode(t)
	cp.Sh(t, framework.RunWebPod("a", cp)+"\n"+framework.RunWebPod("b", worker))
	cp.WaitForPodTraffic(t, "a", "b")
	worker.ExpectOutput(t, "ss -Htnp state established | grep -E ':(6443|6444|8443) ' | awk '{ print $4 }' | sort -u",
		cp.IP().String()+":8443")
	worker.ExpectOutput(t, "systemctl is-active bootlet-proxy || true", "inactive")
}
