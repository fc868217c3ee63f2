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

	"github.com/bootlet/bootlet/e2e/framework"
)

// TestCoreThreeNodes joins workers under each join policy, checks each reason to refuse a join, and then rolls out kubelets.
func TestCoreThreeNodes(t *testing.T) {
	cp := framework.NewQuickCluster(t)
	first, second := framework.NewWatchedNode(t), framework.NewWatchedNode(t)

	cp.Subtest(t, "each refusal has its own reason, and leaves the host blank", func(t *testing.T) { expectRefusals(t, cp, first) })

	first.Subtest(t, "a join waits for an unreachable API, and needs no release site", func(t *testing.T) {
		words := strings.Fields(cp.JoinCommand(t))
		at := slices.Index(words, "--token")
		first.Write(t, "/root/token", "\ufeff"+words[at+1]+"\r\n", 0o600)
		words[at], words[at+1] = "--token-file", "/root/token"
		command := strings.Join(words, " ") + " --release-url http://127.0.0.1:9 --node-label zone=a --node-taint spare:PreferNoSchedule"
		first.Sh(t, command+" --dry-run")
		first.ExpectOutput(t, framework.ListInstalledFiles, "")

		cp.Partition(t)
		done := first.Background(t, command+" >/root/join.log")
		first.WaitFor(t, "the reason", "grep 'waiting for an API server' /root/join.log")
		cp.Heal(t)
		framework.Must(t, done().Err)
		if s := first.Status(t); s.Kubelet.Seat != "pod" || !s.Kubelet.Proven {
			t.Errorf("the join returned with %+v", s.Kubelet)
		}
		cp.ExpectOutput(t, "kubectl get node "+first.Name+
			" -o jsonpath='{.metadata.labels.zone} {.spec.taints[?(@.key==\"spare\")].effect}'", "a PreferNoSchedule")
		first.ForbidChange(t, "echo "+framework.KubeletPID)
		first.Sh(t, command)
		first.ExpectFailure(t, "bootlet up", "has joined")
	})

	second.Subtest(t, "a manual request waits, and may be denied or approved", func(t *testing.T) {
		cp.Sh(t, "bootlet node policy manual")
		command := cp.JoinCommand(t)
		decide := func(verb string) framework.Result {
			done := second.Background(t, command)
			cp.WaitFor(t, "the request", "bootlet node list | grep "+second.Name)
			second.Sh(t, "test ! -e /etc/kubernetes")
			cp.Sh(t, "bootlet node "+verb+" "+second.Name)
			return done()
		}
		if r := decide("deny"); r.ExitCode != 1 || !strings.Contains(r.Stderr, "refused") {
			t.Errorf("after a denial: %s", r)
		}
		second.ExpectOutput(t, framework.ListInstalledFiles, "")
		framework.Must(t, decide("approve").Err)
	})

	cp.Subtest(t, "pods talk across three nodes", func(t *testing.T) {
		cp.Sh(t, framework.RunWebPod("a", cp)+"\n"+framework.RunWebPod("b", first)+"\n"+framework.RunWebPod("c", second))
		cp.WaitForPodTraffic(t, "a", "b", "c")
		cp.WaitHealthy(t)
	})

	cp.Subtest(t, "a worker, a token and a namespace's user may do no more than they should", func(t *testing.T) {
		expectLeastRights(t, cp, first)
	})

	cp.Subtest(t, "only members fetch kubelets, and a node gets no certificate for another", func(t *testing.T) {
		fetch := fmt.Sprintf("curl -fsS --cacert /etc/kubernetes/pki/ca.crt https://%s:10271/v1/proven ", cp.IP())
		first.Sh(t, fetch+"--cert /var/lib/kubelet/pki/kubelet-client-current.pem")
		first.Sh(t, "! "+fetch)
		cp.Sh(t, "! "+fetch+"--cert /etc/kubernetes/pki/apiserver-kubelet-client.crt --key /etc/kubernetes/pki/apiserver-kubelet-client.key")
		first.Pipe(t, servingRequest(t, first.Name, second.IP()), framework.KubectlAsNode+"create -f -")
		cp.WaitFor(t, "the request to be left unapproved",
			"kubectl -n kube-system logs ds/bootlet-controller | grep 'belongs to node "+second.Name+"'")
		cp.ExpectOutput(t, "kubectl get csr foreign -o jsonpath='{.status.conditions}'", "")
	})

	second.Subtest(t, "a running node is removed, and does not come back by itself", func(t *testing.T) {
		cp.Sh(t, "bootlet node remove --yes --delete-bare-pods "+second.Name)
		second.Sh(t, "systemctl restart kubelet")
		second.WaitFor(t, "its kubelet to be refused", "journalctl -u kubelet | grep 'Unable to register node'")
		cp.ExpectOutput(t, "kubectl get nodes -o jsonpath='{.items[*].metadata.name}'", framework.NodeNames(cp, first))
		cp.WaitHealthy(t)
		first.WaitForOutput(t, "its route to go", "ip route show | grep -cw 'via "+second.IP().String()+"' || true", "0")
		second.Sh(t, "bootlet reset --yes")
	})

	second.Subtest(t, "only a pre-registered Node may join, also while a kubelet rollout has failed", func(t *testing.T) {
		cp.Sh(t, "bootlet node policy pre-registered")
		command := cp.JoinCommand(t)
		second.ExpectRefusal(t, command, "pre-registered")
		cp.Sh(t, `kubectl -n kube-system patch ds kubelet --type json `+
			`-p '[{"op":"add","path":"/spec/template/spec/containers/0/args","value":["--no-such-flag"]}]'`)
		cp.Apply(t, "apiVersion: v1\nkind: Node\nmetadata: {name: "+second.Name+"}")
		if out := second.Sh(t, command); !strings.Contains(out, "runs on its system kubelet") {
			t.Errorf("no warning of the failed rollout in:\n%s", out)
		}
		cp.Sh(t, "kubectl -n kube-system rollout undo ds/kubelet")
		cp.WaitHealthy(t)
	})

	rollKubelets(t, framework.FleetOf(cp, first, second))
}

// expectRefusals checks that each kind of bad join command is refused with its own reason, and leaves the host blank.
func expectRefusals(t *testing.T, cp, host *framework.Node) {
	short := cp.JoinCommand(t, "--ttl 1s")
	good := cp.JoinCommand(t)
	words := strings.Fields(good)
	token, pin := words[slices.Index(words, "--token")+1], words[slices.Index(words, "--ca-hash")+1]
	id, _, _ := strings.Cut(token, ".")
	for reason, command := range map[string]string{
		"mistyped":            strings.Replace(good, token, token[1:], 1),
		"secret":              strings.Replace(good, token, id+".0123456789abcdef", 1),
		"does not know":       strings.Replace(good, token, "abcdef.0123456789abcdef", 1),
		"match --ca-hash":     strings.Replace(good, pin, "sha256:"+strings.Repeat("0", 64), 1),
		"in use":              good + " --node-name " + cp.Name,
		"made for":            strings.Replace(cp.JoinCommand(t, "--node other"), "--node-name other", "", 1),
		"control-plane token": good + " --control-plane --key " + strings.Repeat("0", 64),
		"may not give itself": good + " --node-label node-role.kubernetes.io/control-plane=",
	} {
		host.ExpectRefusal(t, command, reason)
	}
	host.ExpectRefusal(t, short, "expired")
	cp.Sh(t, "bootlet token list >/root/tokens; grep "+id+" /root/tokens; ! grep -F "+token[len(id)+1:]+" /root/tokens")
	cp.Sh(t, "bootlet token delete "+id)
	// An API server caches a token's successful authentication for ten seconds.
	host.WaitFor(t, "the token to be forgotten", "! "+good+" --dry-run")
	host.ExpectRefusal(t, good, "deleted")
	cp.ExpectOutput(t, "kubectl get nodes -o jsonpath='{.items[*].metadata.name}'", cp.Name)
}

// servingRequest returns the manifest of a node's request for a serving certificate that contains the address.
func servingRequest(t *testing.T, name string, address netip.Addr) string {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	framework.Must(t, err)
	der, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{
		Subject: pkix.Name{CommonName: "system:node:" + name, Organization: []string{"system:nodes"}}, IPAddresses: []net.IP{address.AsSlice()},
	}, key)
	framework.Must(t, err)
	return "apiVersion: certificates.k8s.io/v1\nkind: CertificateSigningRequest\nmetadata: {name: foreign}\n" +
		"spec: {signerName: kubernetes.io/kubelet-serving, usages: [digital signature, server auth], request: " +
		base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der})) + "}"
}
