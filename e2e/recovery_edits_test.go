//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/bootlet/bootlet/e2e/framework"
)

func TestRecoveryKeepsEdits(t *testing.T) {
	const manager = controllerManager
	n := framework.NewNode(t)
	n.Write(t, "/root/cluster.yaml", framework.Fixture(t, "quick-trials.yaml"), 0o644)
	n.Sh(t, "bootlet up --config /root/cluster.yaml")
	waitUntilWorked := func(t *testing.T, name string) {
		n.WaitFor(t, name+" to have worked", `grep -q '"current":{[^}]*"worked":true' /var/lib/bootlet/checkpoints/`+name+".json")
	}
	// editUntested stops the agent once it has checkpointed the edit, so that it never learns whether the edit works.
	editUntested := func(t *testing.T, name, flag string) {
		waitUntilWorked(t, name)
		n.Sh(t, intended(name, flag, "controllers").script)
		n.Sh(t, "timeout 120 sh -c 'until grep -qF -e "+flag+" /var/lib/bootlet/checkpoints/"+name+".json; do sleep 0.1; done'; "+
			"systemctl stop bootlet")
	}
	saveAndRecover := func(t *testing.T, file string) string {
		out := n.Sh(t, "bootlet backup save "+file+"; bootlet recover --yes --backup "+file)
		t.Log(out)
		n.WaitHealthy(t)
		return out
	}
	expectFlag := func(t *testing.T, name, flag, count string) {
		n.ExpectOutput(t, "kubectl -n kube-system get ds "+name+" -o jsonpath='{.spec.template}' | grep -cF -e "+flag+" || true", count)
	}

	n.Subtest(t, "an edit that has yet to lead, and one that has yet to run", func(t *testing.T) {
		editUntested(t, scheduler, "--v=1")
		n.Sh(t, framework.AddFlag(manager, "--v=1"))
		saveAndRecover(t, "/root/good.backup")
		expectFlag(t, scheduler, "--v=1", "1")
		expectFlag(t, manager, "--v=1", "1")
	})

	n.Subtest(t, "a bad edit is replaced by the revision before it", func(t *testing.T) {
		editUntested(t, manager, "--controllers=-daemonset")
		if out := saveAndRecover(t, "/root/bad.backup"); !strings.Contains(out, "from before the last edit") {
			t.Error("the recovery does not say that it went back")
		}
		expectFlag(t, manager, "--controllers=-daemonset", "0")
		expectFlag(t, manager, "--v=1", "1")
		n.RunJob(t)
	})
}
