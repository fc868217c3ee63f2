//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	"github.com/bootlet/bootlet/e2e/framework"
)

const (
	// seatedRunnerPID expands to the PID of the runner whose kubelet has the seat.
	seatedRunnerPID = "$(($(ps -o ppid= -p " + framework.KubeletPID + ")))"
	keptBootlets    = "ls -d /opt/bootlet/bin/bootlet-* | wc -l"
)

// startTrial begins a trial, and returns once the given process runs the build.
func startTrial(t *testing.T, n *framework.Node, build, attempt, pid string) {
	t.Helper()
	n.StartBootletTrial(t, n, build, attempt)
	n.WaitFor(t, "the build on trial", framework.RunsBuild(pid, build))
}

func TestBootletOnTrial(t *testing.T) {
	const back = "the node runs its previous bootlet"
	n := framework.NewQuickCluster(t)
	n.StartWeb(t)
	first, second, third := n.Sh(t, "command -v bootlet"), n.GoodBuild(t, "second"), n.GoodBuild(t, "third")

	withoutDisruption := func(name string, do func(t *testing.T)) {
		n.Subtest(t, name, func(t *testing.T) {
			n.ForbidRestarts(t)
			n.ForbidChange(t, `kubectl get nodes `+
				`-o jsonpath='{range .items[0].status.conditions[?(@.type=="Ready")]}{.status} {.lastTransitionTime}{end}'`)
			do(t)
		})
	}

	withoutDisruption("the installed build, and one that fails its check, restart nothing", func(t *testing.T) {
		n.ForbidChange(t, "echo "+framework.AgentPID+" "+framework.ProxyPID+" "+framework.KubeletPID+"; "+keptBootlets)
		n.StartBootletTrial(t, n, first, "same")
		n.ExpectTrialResult(t, "same", "Done")
		const oddID = "-$odd %n"
		n.StartBootletTrial(t, n, n.BuildThatFailsSelfCheck(t), oddID)
		n.ExpectTrialResult(t, oddID, "Failed", "self-check failed", "cannot read the state", back)
	})

	withoutDisruption("a build whose daemons exit or hang never runs the kubelet", func(t *testing.T) {
		n.ForbidChange(t, "echo "+framework.SystemRunnerPID+" "+framework.KubeletPID+"; "+keptBootlets)
		n.StartBootletTrial(t, n, n.BuildThatExits(t), "exits")
		n.ExpectTrialResult(t, "exits", "Failed", "ended", "this build is broken", back)
		n.ExpectBootlet(t, first)
		// The agent that reports the result has been restarted by the rollback, and must not begin the attempt again.
		n.StartBootletTrial(t, n, n.BuildThatHangs(t), "hangs")
		n.ExpectTrialResult(t, "hangs", "Failed", "could not reach the API", back)
		n.ExpectBootlet(t, first)
	})

	withoutDisruption("a runner that dies in the seat is not a failure of the kubelet", func(t *testing.T) {
		n.ForbidChange(t, "echo "+framework.SystemRunnerPID)
		startTrial(t, n, second, "1", seatedRunnerPID)
		n.Sh(t, "kill -9 "+framework.PodRunnerPID)
		n.ExpectTrialResult(t, "1", "Failed", "failed its trial", back)
		n.ExpectBootlet(t, first)
		n.Sh(t, `grep -q RunnerLost /run/bootlet/seat/state.json; ! grep '"failures"' /run/bootlet/seat/state.json`)
	})

	withoutDisruption("the trial ends when its supervisor is killed", func(t *testing.T) {
		startTrial(t, n, second, "2", framework.AgentPID)
		n.Sh(t, "kill -9 $(systemctl show -P MainPID bootlet-trial)")
		n.ExpectTrialResult(t, "2", "Failed", "cut short", back)
		n.ExpectBootlet(t, first)
	})

	withoutDisruption("a build whose system kubelet dies is rolled back", func(t *testing.T) {
		n.StartBootletTrial(t, n, second, "3")
		// The last stage is too short for a poll from outside the node.
		n.Sh(t, fmt.Sprintf("timeout %.0f bash -c 'until %s; do sleep 0.1; done' 2>/dev/null; kill -9 %s",
			framework.WaitTimeout().Seconds(), framework.RunsBuild(framework.SystemRunnerPID, second)+" -s", framework.SystemRunnerPID))
		n.ExpectTrialResult(t, "3", "Failed", "kubelet.service ended", back)
		n.ExpectBootlet(t, first)
	})

	withoutDisruption("a good build takes over, and writes its units", func(t *testing.T) {
		const unit = "/etc/systemd/system/bootlet.service"
		n.ForbidChange(t, "cat "+unit)
		n.Sh(t, "echo '# of another release' >>"+unit+"; systemctl daemon-reload")
		fallbacks := n.Status(t).Kubelet.Fallbacks
		startTrial(t, n, second, "4", seatedRunnerPID)
		n.Sh(t, framework.RunsBuild(framework.SystemRunnerPID, first)+"; cmp "+framework.InstalledBootlet+" "+first)
		kubelet := n.Sh(t, "echo "+framework.KubeletPID)
		n.ExpectTrialResult(t, "4", "Done")
		n.ExpectBootlet(t, second)
		n.ExpectOutput(t, "echo "+framework.KubeletPID, kubelet)
		n.ExpectSeat(t, n.Status(t).Kubelet.Pod, fallbacks)
	})

	n.Subtest(t, "a power cut returns to the installed build, and the attempt begins again", func(t *testing.T) {
		startTrial(t, n, third, "5", seatedRunnerPID)
		n.PowerCycleOffline(t)
		// The new attempt takes a whole trial period to come as far as the system kubelet.
		n.WaitFor(t, "the installed build", framework.RunsBuild(framework.SystemRunnerPID, second))
		n.WaitForWeb(t)
		n.ExpectTrialResult(t, "5", "Done")
		n.ExpectBootlet(t, third)
		n.ExpectOutput(t, keptBootlets, "2")
	})
}
