//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	certutil "k8s.io/client-go/util/cert"

	"github.com/bootlet/bootlet/e2e/framework"
)

const (
	auditLog         = "/var/log/bootlet/audit.log"
	getKubeletConfig = "kubectl get --raw /api/v1/nodes/$(hostname)/proxy/configz"
	getOwnGroups     = "auth whoami -o jsonpath='{.status.userInfo.groups[*]}'"
)

func TestProductionDefaults(t *testing.T) {
	n := framework.NewQuickCluster(t)

	n.Subtest(t, "the system has its share, and a shutdown waits for pods", func(t *testing.T) {
		n.ExpectOutput(t, "kubectl get nodes -o jsonpath='{..allocatable.cpu}'", fmt.Sprintf("%dm", runtime.NumCPU()*1000-100))
		n.Sh(t, getKubeletConfig+` | grep '"shutdownGracePeriod":"30s"' | grep -P '"systemReserved":{"cpu":"100m","memory":"\d+Mi"}'`)
		n.WaitFor(t, "the kubelet's inhibitor", "systemd-inhibit --list | grep kubelet")
		n.ExpectOutput(t, "cd /proc/sys/net/netfilter; cat nf_conntrack_tcp_timeout_{established,close_wait} | xargs", "86400 3600")
	})

	n.Subtest(t, "admin.conf depends on a binding, and recover does not", func(t *testing.T) {
		n.ExpectOutput(t, "kubectl "+getOwnGroups, "bootlet:cluster-admins system:authenticated")
		n.Sh(t, "kubectl delete clusterrolebinding bootlet:cluster-admins")
		n.WaitFor(t, "a refusal", "! kubectl get nodes")
		n.Sh(t, "bootlet recover --yes; kubectl get nodes")
	})

	n.Subtest(t, "a person gets a credential with only the rights that are bound to it", func(t *testing.T) {
		n.Sh(t, "umask 022; bootlet kubeconfig 'Zoë O: #1' --group developers --ttl 15m >zoe.conf")
		const asZoe = "kubectl --kubeconfig zoe.conf "
		n.ExpectOutput(t, "stat -c %a zoe.conf; "+asZoe+"auth whoami -o jsonpath='{.status.userInfo.username}'", "600\nZoë O: #1")
		n.ExpectFailure(t, asZoe+"get pods", "Forbidden")
		n.Sh(t, "kubectl create rolebinding view --clusterrole view --group developers; "+asZoe+"get pods")
		n.ExpectFailure(t, "bootlet kubeconfig --kubeconfig zoe.conf other", "forbidden")
		config, err := clientcmd.RESTConfigFromKubeConfig([]byte(n.Sh(t, "cat zoe.conf")))
		framework.Must(t, err)
		certificates, err := certutil.ParseCertsPEM(config.CertData)
		framework.Must(t, err)
		if left := time.Until(certificates[0].NotAfter); left > 15*time.Minute {
			t.Errorf("the credential is valid for %s", left)
		}
	})

	n.Subtest(t, "the audit log says who did what, holds no Secret, and loses nothing in a rollout", func(t *testing.T) {
		n.Sh(t, "kubectl create secret generic audited --from-literal key=c0nfidential; kubectl get secret audited")
		n.Sh(t, "grep secrets/audited "+auditLog+" | grep kubernetes-admin; grep Zoë "+auditLog+" | grep -m1 '\"code\":403'")
		n.Sh(t, "! grep -q \"c0nfidential\\|$(printf c0nfidential | base64)\" "+auditLog)
		n.Sh(t, framework.AddFlag("kube-apiserver", "--audit-log-maxsize=1")+`
			kubectl -n kube-system rollout status ds/kube-apiserver >/dev/null & rollout=$!
			for ((i = 1; ; i++)); do kubectl create configmap audited-$i; kill -0 $rollout 2>/dev/null || break; done
			wait $rollout; echo $i >count`)
		n.ExpectOutput(t, `grep -h '"verb":"create"' /var/log/bootlet/* | grep -o 'audited-[0-9]*' | sort -u | wc -l`, n.Sh(t, "cat count"))
		n.WaitHealthy(t)
		before := n.Sh(t, "ls /var/log/bootlet | wc -l")
		n.Sh(t, `for i in $(seq 30); do kubectl get --raw "/api/v1/namespaces/default/secrets?padding=$(printf %050000d 0)" >/dev/null; done`)
		n.Sh(t, "[ $(ls /var/log/bootlet | wc -l) -gt "+before+" ]; [ $(stat -c %s "+auditLog+") -le 1048576 ]")
		n.ExpectOutput(t, "stat -c %a /var/log/bootlet/* | sort -u", "600")
	})

	n.Subtest(t, "the API server trusts a webhook whose authority the host trusts", func(t *testing.T) {
		// The kubelet serves no webhook. Its certificate is from the cluster's CA, so only the kind of refusal changes.
		n.Apply(t, fmt.Sprintf(`{"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
			"metadata": {"name": "trust"}, "webhooks": [{"name": "trust.lab.test", "sideEffects": "None", "admissionReviewVersions": ["v1"],
			"clientConfig": {"url": "https://%s:10250/hook"}, "rules": [{"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"],
			"resources": ["resourcequotas"]}]}]}`, n.IP()))
		const create = "kubectl create quota hooked --hard pods=1 --dry-run=server 2>&1 || true"
		n.WaitFor(t, "an unknown authority", "{ "+create+"; } | grep 'unknown authority'")
		n.Sh(t, "cp /etc/kubernetes/pki/ca.crt /usr/local/share/ca-certificates/; update-ca-certificates; systemctl restart bootlet")
		n.WaitFor(t, "the new bundle", "cmp /etc/ssl/certs/ca-certificates.crt /etc/kubernetes/bootlet/ca-certificates/host.crt")
		n.Sh(t, "kubectl -n kube-system rollout restart ds/kube-apiserver; kubectl -n kube-system rollout status ds/kube-apiserver")
		n.WaitFor(t, "a trusted connection", "{ "+create+"; } | grep 'failed calling webhook' | grep -v 'tls:\\|x509\\|dial'")
	})
}

func TestProfileForAClusterOfTheLastRelease(t *testing.T) {
	build := releasedBuild(t)
	cp, worker := newNodeOfRelease(t, build), newNodeOfRelease(t, build)
	cp.Write(t, "/root/cluster.yaml", framework.Fixture(t, "quick-trials.yaml"), 0o644)
	cp.Sh(t, "bootlet up --config /root/cluster.yaml")
	worker.Sh(t, cp.JoinCommand(t))
	f := framework.FleetOf(cp, worker)
	cp.Sh(t, framework.RunWebPod("a", cp)+"; "+framework.RunWebPod("b", worker))
	cp.WaitForPodTraffic(t, "a", "b")
	framework.Must(t, cp.Push(t.Context()))
	cp.Sh(t, framework.OperationCommand("upgrade --bootlet "+currentBuild))

	f.Step(t, "without a profile, nothing is opened or enforced", func(t *testing.T) {
		cp.Sh(t, "kubectl "+getOwnGroups+" | grep system:masters; ! iptables -S BOOTLET-INPUT && ! test -e "+auditLog)
		cp.Sh(t, "kubectl create namespace closed; kubectl -n closed apply -f - <<<"+
			`'{"apiVersion":"networking.k8s.io/v1","kind":"NetworkPolicy","metadata":{"name":"all"},"spec":{"podSelector":{}}}'`)
		cp.Sh(t, "bootlet status | grep network-policy; kubectl -n closed delete networkpolicy all")
		cp.ExpectOutput(t, "kubectl exec a -- cat /sys/class/net/eth0/mtu; cat /sys/class/net/bootlet0/mtu", "1500\n1500")
		cp.Sh(t, "! bootlet upgrade --config cluster.yaml --dry-run 2>&1 | grep -i 'apply\\|roll'")
	})

	f.Step(t, "its pods reach a node behind a router", func(t *testing.T) {
		remote := framework.NewNode(t, routed)
		remote.Sh(t, cp.JoinCommand(t))
		cp.Sh(t, framework.RunWebPod("c", remote))
		cp.WaitForPodTraffic(t, "a", "b", "c")
		cp.Sh(t, "kubectl exec a -- sh -c 'head -c 5000000 /dev/zero >/tmp/large'; "+
			"[ $(kubectl exec c -- timeout 20 wget -qO- http://"+podAddress("a", false)+"/large | wc -c) = 5000000 ]")
		f.WaitHealthy(t)
		cp.Sh(t, "kubectl delete pod c; bootlet node remove --yes "+remote.Name)
	})

	f.Step(t, "the changelog's steps give it the defaults of a new cluster", func(t *testing.T) {
		worker.ForbidRestarts(t, "canary")
		t.Log(cp.Sh(t, framework.Reconfigure("profile: standard")+" 2>&1"))
		page, err := os.ReadFile("../docs/cis.md")
		framework.Must(t, err)
		cp.Pipe(t, string(regexp.MustCompile("(?s)```yaml\n(systemReserved:.*?)```").FindSubmatch(page)[1]), "cat >kubelet.yaml")
		cp.Sh(t, framework.KubeletCommand("config apply -f kubelet.yaml"))
		cp.ExpectOutput(t, "kubectl "+getOwnGroups, "bootlet:cluster-admins system:authenticated")
		cp.Sh(t, "test -s "+auditLog+"; kubectl -n kube-system get ds kube-network-policies; "+getKubeletConfig+" | grep systemReserved")
		worker.Sh(t, "iptables -S BOOTLET-INPUT | grep 10250")
		f.WaitHealthy(t)
		expectCISFailures(t, cp, "1.2.30")
	})
}
