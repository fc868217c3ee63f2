//go:build e2e

package e2e

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/bootlet/bootlet/e2e/framework"
)

const (
	// installed lists what bootlet has put on a host, with the time of each file's last change.
	installed = `find /etc/kubernetes /etc/systemd/system /etc/cni /opt/bootlet /var/lib/bootlet /var/lib/etcd -type f \
		! -path '/var/lib/etcd/member/*' ! -path '*/checkpoints/*' -printf '%p %C@\n' 2>/dev/null | sort || true`
)

// TestCoreBootstrap takes one blank host with no images to a working cluster, and resets it again.
func TestCoreBootstrap(t *testing.T) {
	n := framework.NewNode(t, framework.WithoutImages)
	n.ForbidTwoKubelets(t)

	n.Subtest(t, "bad input and a dry run change nothing", func(t *testing.T) {
		n.Write(t, "/root/bad/manifests/app.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: x}\ndat: {}\n", 0o644)
		n.Write(t, "/root/typo.yaml", "apiVersion: bootlet.io/v1alpha1\nkind: Cluster\nnetwork:\n  podCIDR: [10.1.0.0/16]\n", 0o644)
		n.ForbidChange(t, installed+"; find /root/bad")
		n.ExpectFailure(t, "bootlet up --pod-cidr 10.96.0.0/16", "overlap")
		n.ExpectFailure(t, "bootlet up --pod-cidr 10.1.0.0/25", "10.1.0.0/25")
		n.ExpectFailure(t, "bootlet up --config /root/typo.yaml", "typo.yaml:4", "podCIDRs")
		n.ExpectFailure(t, "bootlet up --asset-dir /root/bad", "app.yaml", "dat")
		n.ExpectFailure(t, "busybox httpd -f -p 6443 & trap \"kill $!\" EXIT; until ss -ltn | grep -q 6443; do :; done; bootlet up", "6443")
		n.Sh(t, "bootlet preflight; bootlet up --dry-run")
	})

	up := n.Subtest(t, "a client sees no failure during the pivot", func(t *testing.T) {
		writeUserManifests(t, n)
		done := make(chan framework.Result, 1)
		go func() { done <- n.Run(t, "bootlet up") }()
		// Any user may read /readyz. admin.conf gets its rights a moment later, from a binding among the manifests.
		n.WaitFor(t, "the temporary API server", "kubectl get --raw /readyz && kubectl auth can-i '*' '*'")
		n.Sh(t, "test -e /etc/kubernetes/manifests/bootstrap-kube-apiserver.yaml")
		n.ForbidAPIOutage(t)
		r := <-done
		t.Log(r.Stdout)
		framework.Must(t, r.Err)
	})
	if !up {
		return
	}

	n.Subtest(t, "the pivot is complete", func(t *testing.T) {
		n.Sh(t, "bootlet status; bootlet status -o yaml | grep -x 'healthy: true'")
		n.ExpectOutput(t, `kubectl get nodes -o jsonpath='{.items[0].status.conditions[?(@.type=="Ready")].status}'`, "True")
		n.ExpectOutput(t, framework.ListStaticPods, "etcd.yaml")
		n.Sh(t, "! { crictl ps; kubectl get pods -A; } | grep bootstrap-")
		n.ExpectOutput(t, "ps -o ppid= -p "+framework.KubeletPID, n.Sh(t, "echo "+framework.PodRunnerPID))
		n.ExpectOutput(t, "crictl inspect -o go-template --template '{{.info.pid}}' $(crictl ps -q --name '^kubelet$')",
			n.Sh(t, "echo "+framework.PodRunnerPID))
		n.Sh(t, "grep -q /bootlet-kubelet /proc/"+framework.KubeletPID+"/cgroup; ! grep kubepods /proc/"+framework.KubeletPID+"/cgroup")
		n.Sh(t, "kubectl -n kube-system logs ds/kubelet | grep 'Started kubelet' >/dev/null")
	})
	n.Subtest(t, "the user's manifests are applied, however they were saved", func(t *testing.T) {
		n.ExpectOutput(t, "kubectl get configmaps -l own -o jsonpath='{range .items[*]}{.metadata.name}={.data.text} {end}'",
			"after-comment=grüße bom=grüße crlf=grüße listed=grüße utf16=grüße")
		n.Sh(t, "kubectl -n shop get widget first")
	})
	n.Subtest(t, "pods talk through a Service, and kubectl reaches them", func(t *testing.T) {
		n.StartWeb(t)
		n.ExpectOutput(t, "kubectl logs web", "serving")
		n.ExpectOutput(t, `kubectl port-forward web 8081:8080 >/dev/null & trap "kill $!" EXIT
			curl -sS --retry 60 --retry-delay 1 --retry-connrefused http://127.0.0.1:8081 2>/dev/null`, "hello")
		// The file server has no route to pods, so it can answer only if their traffic is masqueraded.
		n.Sh(t, "kubectl exec client -- wget -qO /dev/null "+n.FilesURL()+"/release/")
	})
	n.Subtest(t, "it is secure by default", func(t *testing.T) { expectSecureDefaults(t, n) })
	n.Subtest(t, "a disk mounted later serves as a local volume", func(t *testing.T) {
		n.Sh(t, "mkdir -p /odd/place; mount -t tmpfs disk /odd/place; echo precious >/odd/place/file")
		n.Apply(t, framework.Fixture(t, "local-volume.yaml"))
		n.WaitForOutput(t, "the pod to read it", "kubectl exec disk -- cat /disk/file", "precious")
	})
	n.Subtest(t, "up again changes nothing", func(t *testing.T) {
		n.ForbidRestarts(t)
		n.ForbidChange(t, installed+"; echo "+framework.KubeletPID+"; "+
			"kubectl -n kube-system get ds -o jsonpath='{.items[*].metadata.generation}'")
		n.Sh(t, "bootlet up; bootlet start")
		n.ExpectFailure(t, "bootlet up --dns-domain other.test", "network", "bootlet reset")
	})
	n.Subtest(t, "the system kubelet starts again only when the self-hosted one dies", func(t *testing.T) {
		n.ExpectOutput(t, framework.CountSystemKubeletStarts, "1")
		n.ForbidRestarts(t)
		n.Sh(t, "kill -9 "+framework.KubeletPID)
		n.WaitForOutput(t, "the system kubelet", framework.CountSystemKubeletStarts, "2")
		n.WaitHealthy(t)
	})
	n.Subtest(t, "a pod's Secret and token still work after a change of kubelets", func(t *testing.T) {
		// Any change to the pod makes the kubelet refresh its volumes at once, instead of within a minute.
		n.Sh(t, `kubectl patch secret greeting -p '{"stringData":{"text":"second"}}'`)
		n.WaitForOutput(t, "the new Secret",
			"kubectl annotate --overwrite pod web at=$(date +%N) >/dev/null; kubectl exec web -- cat /greeting/text", "second")
		n.ExpectOutput(t, "kubectl exec web -- cat /first-greeting", "first")
		n.ExpectOutput(t, `kubectl --kubeconfig /dev/null -s https://127.0.0.1:6443 --certificate-authority /etc/kubernetes/pki/ca.crt \
			--token "$(kubectl exec web -- cat /var/run/secrets/kubernetes.io/serviceaccount/token)" \
			auth whoami -o jsonpath='{.status.userInfo.username}'`, "system:serviceaccount:default:default")
	})
	n.Subtest(t, "reset asks first, keeps volumes, and leaves a host on which up works", func(t *testing.T) {
		ca := n.Sh(t, "cat /etc/kubernetes/pki/ca.crt")
		n.ExpectFailure(t, "bootlet reset </dev/null", "--yes")
		n.Sh(t, "bootlet reset --dry-run; bootlet status")
		n.Sh(t, "bootlet reset --yes")
		n.ExpectOutput(t, "cat /odd/place/file", "precious")
		n.ExpectOutput(t, `crictl pods -q; pgrep -xl 'kubelet|bootlet|etcd' || true; grep -E '/var/lib/kubelet|/run/bootlet' /proc/mounts || true
			ip -o link | grep bootlet || true; iptables-save | grep -iE 'KUBE-SVC|bootlet' || true
			find /etc/kubernetes /var/lib/{bootlet,etcd,kubelet} /opt/bootlet /etc/cni -type f 2>/dev/null || true`, "")
		n.Sh(t, "bootlet up")
		if n.Sh(t, "cat /etc/kubernetes/pki/ca.crt") == ca {
			t.Error("the new cluster has the old one's CA")
		}
		n.StartWeb(t)
	})
}

// writeUserManifests writes manifests in the encodings and layouts that editors, shells and kubectl produce.
func writeUserManifests(t *testing.T, n *framework.Node) {
	t.Helper()
	configMap := func(name string) string {
		return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s\n  labels: {own: \"\"}\ndata:\n  text: grüße\n", name)
	}
	windows := func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }
	wide, err := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\ufeff"+windows(configMap("utf16")))))
	framework.Must(t, err)
	for name, content := range map[string]string{
		"comments.yaml": "# only a comment\n--- # one after the marker\n" + configMap("after-comment") + "---\n# and a last one\n",
		"empty.yaml":    "",
		"crlf.yaml":     windows("---\n" + configMap("crlf")),
		"bom.yaml":      "\ufeff" + configMap("bom"),
		"utf16.yaml":    string(wide),
		"list.yaml":     "apiVersion: v1\nkind: List\nitems:\n- " + strings.ReplaceAll(configMap("listed"), "\n", "\n  "),
		"a-widget.yaml": "apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: first, namespace: shop}\n",
		"z-crd.yaml":    framework.Fixture(t, "widgets-crd.yaml"),
	} {
		n.Write(t, framework.AssetDir+"/manifests/own/"+name, content, 0o644)
	}
}

// expectSecureDefaults checks a new cluster's authentication, node rights, encryption of Secrets and file modes.
func expectSecureDefaults(t *testing.T, n *framework.Node) {
	const (
		code    = "curl -s -o /dev/null -w '%{http_code}' --cacert /etc/kubernetes/pki/ca.crt "
		etcdctl = "kubectl -n kube-system exec etcd-$(hostname) -- etcdctl --cacert /etc/kubernetes/pki/etcd/ca.crt --command-timeout 2s "
	)
	n.ExpectOutput(t, code+"https://"+n.IP().String()+":10250/pods", "401")
	n.ExpectOutput(t, code+"https://"+n.IP().String()+":6443/api/v1/secrets", "403")
	n.ExpectFailure(t, framework.KubectlAsNode+"get secrets -A", "Forbidden")
	n.ExpectFailure(t, framework.KubectlAsNode+"label node $(hostname) node-restriction.kubernetes.io/x=y", "not allowed")
	n.ExpectFailure(t, framework.KubectlAsNode+"-n kube-system annotate configmap bootlet-routes x=y", "Forbidden")
	n.Sh(t, "! curl -s --cacert /etc/kubernetes/pki/etcd/ca.crt https://127.0.0.1:2379/version")
	n.Sh(t, etcdctl+"--cert /etc/kubernetes/pki/etcd/peer.crt --key /etc/kubernetes/pki/etcd/peer.key "+
		"get /registry/secrets/default/greeting >/root/stored"+
		"; grep -q k8s:enc: /root/stored; ! grep first /root/stored")
	n.ExpectOutput(t, `kubectl get clusterrolebindings,rolebindings -A `+
		`-o jsonpath='{.items[?(@.roleRef.name=="cluster-admin")].subjects[*].name}'`, "bootlet:cluster-admins system:masters")
	n.Sh(t, "kubectl -n kube-system get configmap extension-apiserver-authentication "+
		"-o jsonpath='{.data.requestheader-client-ca-file}' | grep -q CERTIFICATE")
	n.ExpectOutput(t, framework.KubectlAsNode+"auth can-i create certificatesigningrequests --subresource selfnodeclient 2>/dev/null", "yes")
	n.ExpectOutput(t, "grep -rlE 'PRIVATE KEY|client-key-data|secret:' /etc/kubernetes "+framework.AssetDir+"/{tls,auth} "+
		"/var/lib/kubelet/pki | xargs stat -c %a | sort -u", "600")
}
