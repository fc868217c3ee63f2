//go:build e2e

package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/bootlet/bootlet/e2e/framework"
)

// expectOnlySteps checks that each line of a command's progress is a step, a warning, or what a step is doing.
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

func TestRepeatedAndConcurrentCommands(t *testing.T) {
	cp, worker := framework.NewWatchedNode(t), framework.NewWatchedNode(t)
	cp.Write(t, "/root/cluster.yaml", framework.Fixture(t, "quick-trials.yaml"), 0o644)
	const up = "bootlet up --config /root/cluster.yaml"

	cp.Subtest(t, "reset refuses a host that up is changing, and up prints only its steps", func(t *testing.T) {
		done := cp.Background(t, up+" 2>&1")
		cp.WaitFor(t, "etcd's manifest", "test -e /etc/kubernetes/manifests/etcd.yaml")
		cp.ExpectFailure(t, "bootlet reset --yes", "another bootlet is changing this host")
		r := done()
		framework.Must(t, r.Err)
		expectOnlySteps(t, r.Stdout)
	})

	cp.Subtest(t, "up with another flag names the way to change it", func(t *testing.T) {
		cp.Sh(t, up+"; bootlet up")
		r := cp.Run(t, up+" --apiserver-arg=--v=2")
		if r.ExitCode != 1 || !strings.Contains(r.Stderr, "bootlet upgrade --config") || strings.Contains(r.Stderr, "reset") {
			t.Error(r)
		}
	})

	join := cp.JoinCommand(t)
	worker.Subtest(t, "a second join ignores no flag", func(t *testing.T) {
		expectOnlySteps(t, worker.Sh(t, join+" --node-label zone=a 2>&1"))
		worker.Sh(t, join+" --node-label zone=a")
		worker.ExpectFailure(t, join+" --node-label zone=b --node-taint spare:NoSchedule", "kubectl label node", "kubectl taint node")
		cp.Sh(t, "kubectl label node "+worker.Name+" --overwrite zone=b")
		worker.Sh(t, join+" --node-label zone=b --release-url http://127.0.0.1:9")
		worker.Sh(t, "grep -F 127.0.0.1:9 /var/lib/bootlet/node.json")
	})

	worker.Subtest(t, "a join restores lost settings", func(t *testing.T) {
		worker.Sh(t, "systemctl stop bootlet; rm /var/lib/bootlet/node.json /opt/bootlet/spare/node.json")
		worker.Sh(t, join+"; test -e /var/lib/bootlet/node.json")
	})

	promote := cp.JoinCommand(t, "--control-plane")
	worker.Sh(t, "iptables -I OUTPUT -p tcp --dport 2380 -j DROP")
	worker.Subtest(t, "a failed join of the control plane leaves no key", func(t *testing.T) {
		worker.ExpectFailure(t, promote+" --timeout 10s", "stays a worker")
		worker.ExpectOutput(t, framework.ListControlPlaneKeys, "")
	})

	worker.Subtest(t, "the agent removes the keys and the learner of a join that is killed", func(t *testing.T) {
		worker.Sh(t, promote+" >/dev/null & until [ -e /etc/kubernetes/manifests/etcd.yaml ]; do kill -0 $!; sleep 0.1; done; kill -9 $!")
		worker.WaitForOutput(t, "the keys to go", framework.ListControlPlaneKeys, "")
		worker.Sh(t, "test ! -e /etc/kubernetes/manifests/etcd.yaml; bootlet certs check")
		cp.ExpectOutput(t, framework.ListEtcdMembers, cp.Name)
	})

	worker.Subtest(t, "a trial blocks other commands, and recover ends it", func(t *testing.T) {
		slow := worker.BrokenBuild(t, "slow", "self-check", "touch /root/on-trial; exec sleep infinity")
		cp.StartBootletTrial(t, worker, slow, "slow")
		worker.WaitFor(t, "the trial", "test -e /root/on-trial")
		worker.ExpectFailure(t, "bootlet certs renew --local", "on trial")
		worker.Sh(t, "bootlet recover --yes; test ! -e /run/bootlet/trial")
		worker.Sh(t, "grep 'cut short' /var/lib/bootlet/succession.json")
	})

	worker.Subtest(t, "the same join succeeds once the cause is fixed", func(t *testing.T) {
		worker.Sh(t, "iptables -D OUTPUT -p tcp --dport 2380 -j DROP")
		expectOnlySteps(t, worker.Sh(t, promote+" 2>&1"))
		worker.Sh(t, "test -e /etc/kubernetes/pki/ca.key; test ! -e /var/lib/bootlet/joining")
		cp.ExpectOutput(t, framework.ListEtcdMembers, framework.NodeNames(cp, worker))
	})
}
