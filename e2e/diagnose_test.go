//go:build e2e

package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// expectDiagnosis waits until `bootlet diagnose` exits 1 and says each of the texts.
func (n *node) expectDiagnosis(t *testing.T, texts ...string) {
	t.Helper()
	var r result
	eventually(t, fmt.Sprintf("a diagnosis of %q", texts), func() error {
		r = n.run(t, "bootlet diagnose")
		if r.status != 1 || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(r.output(), text) }) {
			return fmt.Errorf("got %s", r)
		}
		return nil
	})
	t.Log(r.stdout)
}

// expectSupportArchive needs a control-plane node of a cluster that is healthy, or about to be.
// It plants secrets, looks for them and for the node's keys in an archive, and takes them away again.
func expectSupportArchive(t *testing.T, n *node) {
	t.Helper()
	// The fixture's Secret is mounted, in the environment, and checkpointed.
	keeper := strings.Replace(fixture(t, "keeper.yaml"), "          env:\n", "          args: [s3cret-argument]\n          env:\n            - {name: PLAIN, value: s3cret-plain}\n", 1)
	n.apply(t, keeper)
	token := regexp.MustCompile(`\b[a-z0-9]{6}\.[a-z0-9]{16}\b`).FindString(n.sh(t, "bootlet token create"))
	id, secret, found := strings.Cut(token, ".")
	if !found {
		t.Fatal("no token was made")
	}
	// A container's log is a plain file, to which anything can be added.
	n.sh(t, `{ echo "leaked `+token+` https://me:s3cret-url@host"; cat /etc/kubernetes/pki/sa.key; } | sed "s/^/$(date -u +%FT%T.%NZ) stdout F /" \
		>>$(ls -t /var/log/pods/kube-system_kube-scheduler-*/kube-scheduler/*.log | sed -n 1p)`)
	n.awaitStatus(t, "the checkpoint", func(s nodeStatus) bool { return s.checkpoint("keeper").Settled })
	n.await(t, "a diagnosis of health", "bootlet diagnose --archive /root/support.tar.gz | grep 'Found nothing wrong'")
	n.expectOutput(t, "stat -c %a /root/support.tar.gz", "600")

	const inArchive = "cd /root/bootlet-support; "
	n.sh(t, "cd /root; rm -rf bootlet-support; tar xzf support.tar.gz")
	n.expectOutput(t, inArchive+"cat missing.txt 2>/dev/null || true", "")
	for file, text := range map[string]string{
		"findings.json": `"healthy": true`, "status.json": n.Name, "state/node.json": n.Name, "state/checkpoints.json": "keeper.json",
		"journal/bootlet.service.log": "keeper", "journal/kubelet.service.log": "keeper", "journal/containerd.service.log": "keeper",
		"containers/etcd.log": "raft", "containers/kube-apiserver.log": "stderr", "containers/kube-scheduler.log": "leaked " + id,
		"cluster/nodes.json": n.Name, "cluster/pods.json": "PLAIN", "cluster/daemonsets.json": "kube-scheduler", "cluster/events.json": "keeper",
	} {
		if r := n.run(t, fmt.Sprintf("%sgrep -qF '%s' %s", inArchive, text, file)); r.err != nil {
			t.Errorf("%s lacks %q: %s", file, text, r.output())
		}
	}
	n.expectOutput(t, inArchive+`{
			printf '%s\n' s3cret $(printf s3cret | base64) 'PRIVATE KEY' `+secret+`
			sed -sn '/BEGIN.*PRIVATE/,/END/p' $(find /etc/kubernetes/pki /var/lib/kubelet/pki -type f) | grep -E '^[^-]{16,}'
			grep -hoP '(client-key-data|secret)"?: *"?\K[^\s"]{16,}' /etc/kubernetes/*.conf /etc/kubernetes/pki/encryption.yaml
		} >/root/secrets
		[ $(wc -l </root/secrets) -gt 20 ]
		grep -rlFf /root/secrets . || [ $? = 1 ]`, "")

	n.sh(t, "rm -r /root/secrets /root/bootlet-support /root/support.tar.gz; bootlet token delete "+id)
	n.pipe(t, keeper, "kubectl delete -f -")
	n.awaitStatus(t, "the checkpoint to go", func(s nodeStatus) bool { return s.checkpoint("keeper").Name == "" })
}

func TestDiagnose(t *testing.T) {
	n := newNode(t)
	n.expectDiagnosis(t, "no node or cluster", "bootlet up")
	n.sh(t, "bootlet up")

	n.subtest(t, "a healthy cluster's archive", func(t *testing.T) { expectSupportArchive(t, n) })

	n.subtest(t, "without root it looks at the cluster only", func(t *testing.T) {
		n.sh(t, `install -m 644 /etc/kubernetes/admin.conf /tmp/admin.conf
			setpriv --reuid 1234 --regid 1234 --clear-groups bootlet diagnose --kubeconfig /tmp/admin.conf | grep 'only the cluster: that needs root'
			rm /tmp/admin.conf`)
	})

	const fromScheduledBackup = "bootlet recover --backup /var/backups/bootlet/bootlet-"
	n.subtest(t, "a stopped unit, and a lost key", func(t *testing.T) {
		n.sh(t, "systemctl stop bootlet; mv /etc/kubernetes/pki/front-proxy-ca.key /root")
		n.expectDiagnosis(t, "found 2 problems", "systemctl start bootlet.service", "front-proxy-ca.key", fromScheduledBackup)
		n.sh(t, "mv /root/front-proxy-ca.key /etc/kubernetes/pki; systemctl start bootlet")
	})

	n.subtest(t, "a stopped runtime", func(t *testing.T) {
		n.sh(t, "systemctl stop containerd")
		n.expectDiagnosis(t, "found a problem: the container runtime", "systemctl restart containerd")
		n.sh(t, "systemctl start containerd")
	})

	n.subtest(t, "an etcd with damaged data", func(t *testing.T) {
		n.await(t, "the runtime", "crictl ps -q --name '^etcd$' | grep .")
		n.sh(t, "cd /var/lib/etcd/member/snap; head -c 65536 /dev/urandom >damaged; mv damaged db; "+signalContainer("KILL", "etcd"))
		n.expectDiagnosis(t, "found a problem: etcd exits with an error", "its log ends: ", "database", fromScheduledBackup)
		n.expectFailure(t, "bootlet diagnose -o json --archive /root/down.tar.gz", `"code": "etcd-crashing"`)
		n.sh(t, "tar xzOf /root/down.tar.gz bootlet-support/containers/etcd.log | grep database")
	})
}
