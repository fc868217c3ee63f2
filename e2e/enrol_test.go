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
)

// TestEnrolment is on IPv6, so that every address in a join is one.
func TestEnrolment(t *testing.T) {
	cp := newCluster(t, ipv6Only)
	worker := newNode(t, ipv6Only)
	worker.forbidTwoKubelets(t)

	worker.subtest(t, "a host joins with credentials and no token, though it is killed on the way", func(t *testing.T) {
		cp.sh(t, "bootlet node policy manual")
		cp.expectFailure(t, "bootlet node credentials --file - "+cp.Name, "--replace")
		worker.write(t, "/root/node.conf", cp.sh(t, "bootlet node credentials --file - "+worker.Name), 0o600)
		for _, sign := range []string{"/etc/kubernetes/pki/ca.crt", "/opt/bootlet/bin/bootlet", "/var/lib/bootlet/node.json"} {
			worker.sh(t, "bootlet join --credentials /root/node.conf & until [ -e "+sign+" ]; do kill -0 $!; done; kill -9 $!")
		}
		worker.sh(t, "bootlet join --credentials /root/node.conf")
		cp.sh(t, "bootlet node policy automatic\n"+on("a", cp)+"\n"+on("b", worker))
		cp.awaitHealthy(t)
	})

	worker.subtest(t, "a worker that is off until its certificate expires says so, and is enrolled again", func(t *testing.T) {
		uid := "kubectl get node " + worker.Name + " -o jsonpath='{.metadata.uid}'"
		cp.keepOutput(t, uid)
		expiry := worker.shortenCertificate(t, cp, 10*time.Second)
		worker.cut(t)
		time.Sleep(time.Until(expiry.Add(time.Second)))
		worker.boot(t)
		worker.expectFailure(t, "bootlet status", "certificate expired", "bootlet token create --node "+worker.Name)
		worker.await(t, "the agent to say so", "journalctl -b -u bootlet | grep 'certificate expired'")
		worker.expectFailure(t, cp.joinCommand(t), "in use")
		worker.sh(t, cp.joinCommand(t, "--node", worker.Name))
		cp.awaitHealthy(t)
		cp.await(t, "its pod", "kubectl exec b -- true")
	})

	cp.subtest(t, "a drain that a budget blocks removes nothing, and a dead node needs none", func(t *testing.T) {
		cp.sh(t, "kubectl create pdb whole --selector run=b --min-available 1")
		cp.await(t, "the budget", "kubectl get pdb whole -o jsonpath='{.status.currentHealthy}' | grep 1")
		cp.expectFailure(t, "bootlet node remove --yes --delete-bare-pods --timeout 5s "+worker.Name, "default/b", "whole")
		cp.expectOutput(t, "kubectl get node "+worker.Name+" -o jsonpath='{.spec.unschedulable}'", "")
		cp.expectFailure(t, "bootlet node remove --yes "+cp.Name, "last")
		worker.cut(t)
		cp.sh(t, "kubectl delete pdb whole; bootlet node remove --yes --delete-bare-pods "+worker.Name)
		cp.awaitHealthy(t)
	})
}

// shortenCertificate replaces the node's certificate with one that ends soon. Nodes share the machine's clock.
func (n *node) shortenCertificate(t *testing.T, cp *node, life time.Duration) time.Time {
	t.Helper()
	const path = "/var/lib/kubelet/pki/kubelet-client-first.pem"
	ca, err := tls.X509KeyPair([]byte(cp.sh(t, "cat /etc/kubernetes/pki/ca.crt")), []byte(cp.sh(t, "cat /etc/kubernetes/pki/ca.key")))
	must(t, err)
	both := []byte(n.sh(t, "cat "+path))
	own, err := tls.X509KeyPair(both, both)
	must(t, err)
	own.Leaf.NotAfter = time.Now().Add(life)
	der, err := x509.CreateCertificate(rand.Reader, own.Leaf, ca.Leaf, own.Leaf.PublicKey, ca.PrivateKey)
	must(t, err)
	_, key := pem.Decode(both)
	n.write(t, path, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))+string(key)+"\n", 0o600)
	return own.Leaf.NotAfter
}

// TestEndpoint has a port of its own on the first node stand for the user's balancer.
func TestEndpoint(t *testing.T) {
	cp := newMember(t)
	cp.sh(t, fmt.Sprintf(`for chain in PREROUTING OUTPUT; do iptables -t nat -A $chain -d %s -p tcp --dport 8443 -j REDIRECT --to-ports 6443; done
		bootlet up --endpoint %[1]s:8443`, cp.IP()))
	worker := cp.add(t)
	cp.sh(t, on("a", cp)+"\n"+on("b", worker))
	cp.awaitTraffic(t, "a", "b")
	worker.expectOutput(t, "ss -Htnp state established | grep -E ':(6443|6444|8443) ' | awk '{ print $4 }' | sort -u", cp.IP().String()+":8443")
	worker.expectOutput(t, "systemctl is-active bootlet-proxy || true", "inactive")
}
