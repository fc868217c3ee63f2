//go:build e2e

package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"
)

// TestCoreThreeNodes grows a cluster by every way in and past every refusal, and then rolls its kubelets.
func TestCoreThreeNodes(t *testing.T) {
	cp := newQuickCluster(t)
	first, second := newMember(t), newMember(t)

	cp.subtest(t, "each refusal has its own reason, and leaves the host blank", func(t *testing.T) { expectRefusals(t, cp, first) })

	first.subtest(t, "a join waits out an absent API, and needs no release site", func(t *testing.T) {
		words := strings.Fields(cp.joinCommand(t))
		at := slices.Index(words, "--token")
		first.write(t, "/root/token", "\ufeff"+words[at+1]+"\r\n", 0o600)
		words[at], words[at+1] = "--token-file", "/root/token"
		command := strings.Join(words, " ") + " --release-url http://127.0.0.1:9 --node-label zone=a --node-taint spare:PreferNoSchedule"
		first.sh(t, command+" --dry-run")
		first.expectOutput(t, footprint, "")

		cp.partition(t)
		done := first.background(t, command+" >/root/join.log")
		first.await(t, "the reason", "grep 'waiting for an API server' /root/join.log")
		cp.heal(t)
		must(t, done().err)
		if s := first.status(t); s.Kubelet.Seat != "pod" || !s.Kubelet.Proven {
			t.Errorf("the join returned with %+v", s.Kubelet)
		}
		cp.expectOutput(t, "kubectl get node "+first.Name+" -o jsonpath='{.metadata.labels.zone} {.spec.taints[?(@.key==\"spare\")].effect}'", "a PreferNoSchedule")
		first.keepOutput(t, "echo "+seated)
		first.sh(t, command)
		first.expectFailure(t, "bootlet up", "has joined")
	})

	second.subtest(t, "a manual request waits, and may be denied or approved", func(t *testing.T) {
		cp.sh(t, "bootlet node policy manual")
		command := cp.joinCommand(t)
		decide := func(verb string) result {
			done := second.background(t, command)
			cp.await(t, "the request", "bootlet node list | grep "+second.Name)
			second.sh(t, "test ! -e /etc/kubernetes")
			cp.sh(t, "bootlet node "+verb+" "+second.Name)
			return done()
		}
		if r := decide("deny"); r.status != 1 || !strings.Contains(r.stderr, "refused") {
			t.Errorf("after a denial: %s", r)
		}
		second.expectOutput(t, footprint, "")
		must(t, decide("approve").err)
	})

	cp.subtest(t, "pods talk across three nodes", func(t *testing.T) {
		cp.sh(t, on("a", cp)+"\n"+on("b", first)+"\n"+on("c", second))
		cp.awaitTraffic(t, "a", "b", "c")
		cp.awaitHealthy(t)
	})

	cp.subtest(t, "a worker, a token and a namespace's user may do no more than they should", func(t *testing.T) { expectLeastRights(t, cp, first) })

	cp.subtest(t, "only members fetch kubelets, and a node gets no certificate for another", func(t *testing.T) {
		fetch := fmt.Sprintf("curl -fsS --cacert /etc/kubernetes/pki/ca.crt https://%s:10271/v1/proven ", cp.IP())
		first.sh(t, fetch+"--cert /var/lib/kubelet/pki/kubelet-client-current.pem")
		first.sh(t, "! "+fetch)
		cp.sh(t, "! "+fetch+"--cert /etc/kubernetes/pki/apiserver-kubelet-client.crt --key /etc/kubernetes/pki/apiserver-kubelet-client.key")
		first.pipe(t, servingRequest(t, first.Name, second.IP()), asNode+"create -f -")
		cp.await(t, "the request to be left", system+"logs ds/bootlet-controller | grep 'belongs to node "+second.Name+"'")
		cp.expectOutput(t, "kubectl get csr foreign -o jsonpath='{.status.conditions}'", "")
	})

	second.subtest(t, "a living node is removed, and does not come back by itself", func(t *testing.T) {
		cp.sh(t, "bootlet node remove --yes --delete-bare-pods "+second.Name)
		second.sh(t, "systemctl restart kubelet")
		second.await(t, "its kubelet to be turned away", "journalctl -u kubelet | grep 'Unable to register node'")
		cp.expectOutput(t, "kubectl get nodes -o jsonpath='{.items[*].metadata.name}'", namesOf(cp, first))
		cp.awaitHealthy(t)
		first.awaitOutput(t, "its route to go", "ip route show | grep -cw 'via "+second.IP().String()+"' || true", "0")
		second.sh(t, "bootlet reset --yes")
	})

	second.subtest(t, "only a pre-registered Node may join, also while a kubelet rollout has failed", func(t *testing.T) {
		cp.sh(t, "bootlet node policy pre-registered")
		command := cp.joinCommand(t)
		second.expectRefusal(t, command, "pre-registered")
		cp.sh(t, system+`patch ds kubelet --type json -p '[{"op":"add","path":"/spec/template/spec/containers/0/args","value":["--no-such-flag"]}]'`)
		cp.apply(t, "apiVersion: v1\nkind: Node\nmetadata: {name: "+second.Name+"}")
		if out := second.sh(t, command); !strings.Contains(out, "runs on its system kubelet") {
			t.Errorf("no warning of the failed rollout in:\n%s", out)
		}
		cp.sh(t, system+"rollout undo ds/kubelet")
		cp.awaitHealthy(t)
	})

	rollKubelets(t, fleet{cp, []*node{first, second}})
}

func expectRefusals(t *testing.T, cp, host *node) {
	short := cp.joinCommand(t, "--ttl 1s")
	good := cp.joinCommand(t)
	words := strings.Fields(good)
	token, pin := words[slices.Index(words, "--token")+1], words[slices.Index(words, "--ca-hash")+1]
	id, _, _ := strings.Cut(token, ".")
	for reason, command := range map[string]string{
		"mistyped":            strings.Replace(good, token, token[1:], 1),
		"secret":              strings.Replace(good, token, id+".0123456789abcdef", 1),
		"does not know":       strings.Replace(good, token, "abcdef.0123456789abcdef", 1),
		"match --ca-hash":     strings.Replace(good, pin, "sha256:"+strings.Repeat("0", 64), 1),
		"in use":              good + " --node-name " + cp.Name,
		"made for":            strings.Replace(cp.joinCommand(t, "--node other"), "--node-name other", "", 1),
		"control-plane token": good + " --control-plane --key " + strings.Repeat("0", 64),
		"may not give itself": good + " --node-label node-role.kubernetes.io/control-plane=",
	} {
		host.expectRefusal(t, command, reason)
	}
	host.expectRefusal(t, short, "expired")
	cp.sh(t, "bootlet token list >/root/tokens; grep "+id+" /root/tokens; ! grep -F "+token[len(id)+1:]+" /root/tokens")
	cp.sh(t, "bootlet token delete "+id)
	// An API server remembers for ten seconds that a token was good.
	host.await(t, "the token to be forgotten", "! "+good+" --dry-run")
	host.expectRefusal(t, good, "deleted")
	cp.expectOutput(t, "kubectl get nodes -o jsonpath='{.items[*].metadata.name}'", cp.Name)
}

// servingRequest asks, as a node, for a serving certificate with an address in it.
func servingRequest(t *testing.T, name string, address netip.Addr) string {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	der, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{
		Subject: pkix.Name{CommonName: "system:node:" + name, Organization: []string{"system:nodes"}}, IPAddresses: []net.IP{address.AsSlice()},
	}, key)
	must(t, err)
	return "apiVersion: certificates.k8s.io/v1\nkind: CertificateSigningRequest\nmetadata: {name: foreign}\n" +
		"spec: {signerName: kubernetes.io/kubelet-serving, usages: [digital signature, server auth], request: " +
		base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der})) + "}"
}
