//go:build e2e

package e2e

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"
)

const (
	assetDir = "/var/lib/bootlet/assets"
	// installed lists what bootlet has put on a host, with the time of each file's last change.
	installed = `find /etc/kubernetes /etc/systemd/system /etc/cni /opt/bootlet /var/lib/bootlet /var/lib/etcd -type f \
		! -path '/var/lib/etcd/member/*' ! -path '*/checkpoints/*' -printf '%p %C@\n' 2>/dev/null | sort || true`
)

// TestCoreBootstrap follows one host from blank, with no images, to a working cluster and back.
func TestCoreBootstrap(t *testing.T) {
	n := newNode(t, blank)
	n.forbidTwoKubelets(t)

	n.subtest(t, "bad input and a dry run change nothing", func(t *testing.T) {
		n.write(t, "/root/bad/manifests/app.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: x}\ndat: {}\n", 0o644)
		n.write(t, "/root/typo.yaml", "apiVersion: bootlet.io/v1alpha1\nkind: Cluster\nnetwork:\n  podCIDR: [10.1.0.0/16]\n", 0o644)
		n.keepOutput(t, installed+"; find /root/bad")
		n.expectFailure(t, "bootlet up --pod-cidr 10.96.0.0/16", "overlap")
		n.expectFailure(t, "bootlet up --pod-cidr 10.1.0.0/25", "10.1.0.0/25")
		n.expectFailure(t, "bootlet up --config /root/typo.yaml", "typo.yaml:4", "podCIDRs")
		n.expectFailure(t, "bootlet up --asset-dir /root/bad", "app.yaml", "dat")
		n.expectFailure(t, "busybox httpd -f -p 6443 & trap \"kill $!\" EXIT; until ss -ltn | grep -q 6443; do :; done; bootlet up", "6443")
		n.sh(t, "bootlet preflight; bootlet up --dry-run")
	})

	up := n.subtest(t, "a client sees no failure during the pivot", func(t *testing.T) {
		n.writeOwnManifests(t)
		done := make(chan result, 1)
		go func() { done <- n.run(t, "bootlet up") }()
		n.await(t, "the temporary API server", "kubectl get --raw /readyz")
		n.sh(t, "test -e /etc/kubernetes/manifests/bootstrap-kube-apiserver.yaml")
		n.keepServing(t)
		r := <-done
		t.Log(r.stdout)
		must(t, r.err)
	})
	if !up {
		return
	}

	n.subtest(t, "the pivot is complete", func(t *testing.T) {
		n.sh(t, "bootlet status; bootlet status -o yaml | grep -x 'healthy: true'")
		n.expectOutput(t, `kubectl get nodes -o jsonpath='{.items[0].status.conditions[?(@.type=="Ready")].status}'`, "True")
		n.expectOutput(t, staticPods, "etcd.yaml")
		n.sh(t, "! { crictl ps; kubectl get pods -A; } | grep bootstrap-")
		n.expectOutput(t, "ps -o ppid= -p "+seated, n.sh(t, "echo "+podRunner))
		n.expectOutput(t, "crictl inspect -o go-template --template '{{.info.pid}}' $(crictl ps -q --name '^kubelet$')", n.sh(t, "echo "+podRunner))
		n.sh(t, "grep -q /bootlet-kubelet /proc/"+seated+"/cgroup; ! grep kubepods /proc/"+seated+"/cgroup")
		n.sh(t, system+"logs ds/kubelet | grep 'Started kubelet' >/dev/null")
	})
	n.subtest(t, "the user's manifests are applied, however they were saved", func(t *testing.T) {
		n.expectOutput(t, "kubectl get configmaps -l own -o jsonpath='{range .items[*]}{.metadata.name}={.data.text} {end}'",
			"after-comment=grüße bom=grüße crlf=grüße listed=grüße utf16=grüße")
		n.sh(t, "kubectl -n shop get widget first")
	})
	n.subtest(t, "pods talk through a Service, and kubectl reaches them", func(t *testing.T) {
		n.startWeb(t)
		n.expectOutput(t, "kubectl logs web", "serving")
		n.expectOutput(t, `kubectl port-forward web 8081:8080 >/dev/null & trap "kill $!" EXIT
			curl -sS --retry 60 --retry-delay 1 --retry-connrefused http://127.0.0.1:8081 2>/dev/null`, "hello")
		// The file server has no route to pods, so its answer shows masquerading.
		n.sh(t, "kubectl exec client -- wget -qO /dev/null "+n.FilesURL()+"/release/")
	})
	n.subtest(t, "it is secure by default", func(t *testing.T) { expectSecureDefaults(t, n) })
	n.subtest(t, "a disk mounted later serves as a local volume", func(t *testing.T) {
		n.sh(t, "mkdir -p /odd/place; mount -t tmpfs disk /odd/place; echo precious >/odd/place/file")
		n.apply(t, fixture(t, "local-volume.yaml"))
		n.awaitOutput(t, "the pod to read it", "kubectl exec disk -- cat /disk/file", "precious")
	})
	n.subtest(t, "up again changes nothing", func(t *testing.T) {
		n.keepContainers(t)
		n.keepOutput(t, installed+"; echo "+seated+"; "+system+"get ds -o jsonpath='{.items[*].metadata.generation}'")
		n.sh(t, "bootlet up; bootlet start")
		n.expectFailure(t, "bootlet up --dns-domain other.test", "network", "bootlet reset")
	})
	n.subtest(t, "the system kubelet starts again only when the self-hosted one dies", func(t *testing.T) {
		n.expectOutput(t, takeovers, "1")
		n.keepContainers(t)
		n.sh(t, "kill -9 "+seated)
		n.awaitOutput(t, "the system kubelet", takeovers, "2")
		n.awaitHealthy(t)
	})
	n.subtest(t, "a pod's Secret and token work on after a change of kubelets", func(t *testing.T) {
		// Any change to the pod makes the kubelet look at its volumes now, and not within a minute.
		n.sh(t, `kubectl patch secret greeting -p '{"stringData":{"text":"second"}}'`)
		n.awaitOutput(t, "the new Secret", "kubectl annotate --overwrite pod web at=$(date +%N) >/dev/null; kubectl exec web -- cat /greeting/text", "second")
		n.expectOutput(t, "kubectl exec web -- cat /first-greeting", "first")
		n.expectOutput(t, `kubectl --kubeconfig /dev/null -s https://127.0.0.1:6443 --certificate-authority /etc/kubernetes/pki/ca.crt \
			--token "$(kubectl exec web -- cat /var/run/secrets/kubernetes.io/serviceaccount/token)" \
			auth whoami -o jsonpath='{.status.userInfo.username}'`, "system:serviceaccount:default:default")
	})
	n.subtest(t, "reset asks, spares volumes, and leaves a host on which up works", func(t *testing.T) {
		ca := n.sh(t, "cat /etc/kubernetes/pki/ca.crt")
		n.expectFailure(t, "bootlet reset </dev/null", "--yes")
		n.sh(t, "bootlet reset --dry-run; bootlet status")
		n.sh(t, "bootlet reset --yes")
		n.expectOutput(t, "cat /odd/place/file", "precious")
		n.expectOutput(t, `crictl pods -q; pgrep -xl 'kubelet|bootlet|etcd' || true; grep -E '/var/lib/kubelet|/run/bootlet' /proc/mounts || true
			ip -o link | grep bootlet || true; iptables-save | grep -iE 'KUBE-SVC|bootlet' || true
			find /etc/kubernetes /var/lib/{bootlet,etcd,kubelet} /opt/bootlet /etc/cni -type f 2>/dev/null || true`, "")
		n.sh(t, "bootlet up")
		if n.sh(t, "cat /etc/kubernetes/pki/ca.crt") == ca {
			t.Error("the new cluster has the old one's CA")
		}
		n.startWeb(t)
	})
}

// startWeb starts two pods, and waits until one reaches the other by its Service's name.
func (n *node) startWeb(t *testing.T) {
	t.Helper()
	n.apply(t, fixture(t, "web.yaml"))
	n.awaitWeb(t)
}

func (n *node) awaitWeb(t *testing.T) {
	t.Helper()
	n.awaitOutput(t, "the Service to answer", "kubectl exec client -- timeout 5 wget -qO- http://web", "hello")
}

// writeOwnManifests saves manifests as people's editors, shells and kubectl do.
func (n *node) writeOwnManifests(t *testing.T) {
	t.Helper()
	configMap := func(name string) string {
		return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s\n  labels: {own: \"\"}\ndata:\n  text: grüße\n", name)
	}
	windows := func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }
	wide, err := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\ufeff"+windows(configMap("utf16")))))
	must(t, err)
	for name, content := range map[string]string{
		"comments.yaml": "# only a comment\n--- # one after the marker\n" + configMap("after-comment") + "---\n# and a last one\n",
		"empty.yaml":    "",
		"crlf.yaml":     windows("---\n" + configMap("crlf")),
		"bom.yaml":      "\ufeff" + configMap("bom"),
		"utf16.yaml":    string(wide),
		"list.yaml":     "apiVersion: v1\nkind: List\nitems:\n- " + strings.ReplaceAll(configMap("listed"), "\n", "\n  "),
		"a-widget.yaml": "apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: first, namespace: shop}\n",
		"z-crd.yaml":    fixture(t, "widgets-crd.yaml"),
	} {
		n.write(t, assetDir+"/manifests/own/"+name, content, 0o644)
	}
}

func expectSecureDefaults(t *testing.T, n *node) {
	const (
		code    = "curl -s -o /dev/null -w '%{http_code}' --cacert /etc/kubernetes/pki/ca.crt "
		etcdctl = system + "exec etcd-$(hostname) -- etcdctl --cacert /etc/kubernetes/pki/etcd/ca.crt --command-timeout 2s "
	)
	n.expectOutput(t, code+"https://"+n.IP().String()+":10250/pods", "401")
	n.expectOutput(t, code+"https://"+n.IP().String()+":6443/api/v1/secrets", "403")
	n.expectFailure(t, asNode+"get secrets -A", "Forbidden")
	n.expectFailure(t, asNode+"label node $(hostname) node-restriction.kubernetes.io/x=y", "not allowed")
	n.expectFailure(t, asNode+"-n kube-system annotate configmap bootlet-routes x=y", "Forbidden")
	n.sh(t, "! curl -s --cacert /etc/kubernetes/pki/etcd/ca.crt https://127.0.0.1:2379/version")
	n.sh(t, etcdctl+"--cert /etc/kubernetes/pki/etcd/peer.crt --key /etc/kubernetes/pki/etcd/peer.key get /registry/secrets/default/greeting >/root/stored"+
		"; grep -q k8s:enc: /root/stored; ! grep first /root/stored")
	n.expectOutput(t, `kubectl get clusterrolebindings,rolebindings -A -o jsonpath='{.items[?(@.roleRef.name=="cluster-admin")].subjects[*].name}'`, "system:masters")
	n.sh(t, system+"get configmap extension-apiserver-authentication -o jsonpath='{.data.requestheader-client-ca-file}' | grep -q CERTIFICATE")
	n.expectOutput(t, asNode+"auth can-i create certificatesigningrequests --subresource selfnodeclient 2>/dev/null", "yes")
	n.expectOutput(t, "grep -rlE 'PRIVATE KEY|client-key-data|secret:' /etc/kubernetes "+assetDir+"/{tls,auth} /var/lib/kubelet/pki | xargs stat -c %a | sort -u", "600")
}
