//go:build e2e

package e2e

import (
	"regexp"
	"strings"
	"testing"
)

// controlPlaneKeys lists the files with a key that is not the kubelet's own.
const controlPlaneKeys = `grep -rlE 'BEGIN .*PRIVATE KEY|client-key-data|secret:' /etc/kubernetes /{var/lib,run}/bootlet /opt/bootlet/spare \
	--binary-files=without-match -s || true`

// expectOnlySteps fails on any line of a command's progress but a step, a warning, or what a step is doing.
func expectOnlySteps(t *testing.T, output string) {
	t.Helper()
	progress, _, _ := strings.Cut(output, "\n\n")
	progress = regexp.MustCompile(`(?m)^! .*(\n  .*)*`).ReplaceAllString(progress, "")
	allowed := regexp.MustCompile(`^([•✓] |  (downloading|pulling|under the manual policy)|$)`)
	for line := range strings.SplitSeq(progress, "\n") {
		if !allowed.MatchString(line) {
			t.Errorf("a command that succeeded printed %q", line)
		}
	}
}

func TestCommandsThatRunAgainOrAtOnce(t *testing.T) {
	cp, worker := newMember(t), newMember(t)
	cp.write(t, "/root/cluster.yaml", fixture(t, "quick-trials.yaml"), 0o644)
	const up = "bootlet up --config /root/cluster.yaml"

	cp.subtest(t, "reset leaves alone a host that up is changing, and up prints only its steps", func(t *testing.T) {
		done := cp.background(t, up+" 2>&1")
		cp.await(t, "etcd's manifest", "test -e /etc/kubernetes/manifests/etcd.yaml")
		cp.expectFailure(t, "bootlet reset --yes", "another bootlet is changing this host")
		r := done()
		must(t, r.err)
		expectOnlySteps(t, r.stdout)
	})

	cp.subtest(t, "up with another flag names the way to change it", func(t *testing.T) {
		cp.sh(t, up+"; bootlet up")
		r := cp.run(t, up+" --apiserver-arg=--v=2")
		if r.status != 1 || !strings.Contains(r.stderr, "bootlet upgrade --config") || strings.Contains(r.stderr, "reset") {
			t.Error(r)
		}
	})

	join := cp.joinCommand(t)
	worker.subtest(t, "a second join ignores no flag", func(t *testing.T) {
		expectOnlySteps(t, worker.sh(t, join+" --node-label zone=a 2>&1"))
		worker.sh(t, join+" --node-label zone=a")
		worker.expectFailure(t, join+" --node-label zone=b --node-taint spare:NoSchedule", "kubectl label node", "kubectl taint node")
		cp.sh(t, "kubectl label node "+worker.Name+" --overwrite zone=b")
		worker.sh(t, join+" --node-label zone=b --release-url http://127.0.0.1:9")
		worker.sh(t, "grep -F 127.0.0.1:9 /var/lib/bootlet/node.json")
	})

	worker.subtest(t, "a join writes lost settings anew", func(t *testing.T) {
		worker.sh(t, "systemctl stop bootlet; rm /var/lib/bootlet/node.json /opt/bootlet/spare/node.json")
		worker.sh(t, join+"; test -e /var/lib/bootlet/node.json")
	})

	promote := cp.joinCommand(t, "--control-plane")
	worker.sh(t, "iptables -I OUTPUT -p tcp --dport 2380 -j DROP")
	worker.subtest(t, "a failed join of the control plane leaves no key", func(t *testing.T) {
		worker.expectFailure(t, promote+" --timeout 10s", "stays a worker")
		worker.expectOutput(t, controlPlaneKeys, "")
	})

	worker.subtest(t, "the agent removes the keys and the learner of a join that is killed", func(t *testing.T) {
		worker.sh(t, promote+" >/dev/null & until [ -e /etc/kubernetes/manifests/etcd.yaml ]; do kill -0 $!; sleep 0.1; done; kill -9 $!")
		worker.awaitOutput(t, "the keys to go", controlPlaneKeys, "")
		worker.sh(t, "test ! -e /etc/kubernetes/manifests/etcd.yaml; bootlet certs check")
		cp.expectOutput(t, etcdMembers, cp.Name)
	})

	worker.subtest(t, "a trial keeps other commands out, and recover ends it", func(t *testing.T) {
		slow := worker.brokenBuild(t, "slow", "self-check", "touch /root/on-trial; exec sleep infinity")
		worker.sh(t, "systemd-run --quiet --collect "+tryBootlet(slow, "slow"))
		worker.await(t, "the trial", "test -e /root/on-trial")
		worker.expectFailure(t, "bootlet certs renew --local", "on trial")
		worker.sh(t, "bootlet recover --yes; test ! -e /run/bootlet/trial")
		worker.sh(t, "grep 'cut short' /var/lib/bootlet/succession.json")
	})

	worker.subtest(t, "the same join succeeds once the cause is mended", func(t *testing.T) {
		worker.sh(t, "iptables -D OUTPUT -p tcp --dport 2380 -j DROP")
		expectOnlySteps(t, worker.sh(t, promote+" 2>&1"))
		worker.sh(t, "test -e /etc/kubernetes/pki/ca.key; test ! -e /var/lib/bootlet/joining")
		cp.expectOutput(t, etcdMembers, namesOf(cp, worker))
	})
}
