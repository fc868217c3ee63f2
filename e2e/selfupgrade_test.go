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
	n.Sh(t, "systemd-run --quiet --collect "+framework.TryBootlet(build, attempt))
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
		n.Sh(t, framework.TryBootlet(first, "same"))
		n.ExpectFailure(t, framework.TryBootlet(n.BuildThatFailsSelfCheck(t), "-$odd %n"), "self-check failed", "cannot read the state", back)
	})

	withoutDisruption("a build whose daemons exit or hang never runs the kubelet", func(t *testing.T) {
		n.ForbidChange(t, "echo "+framework.SystemRunnerPID+" "+framework.KubeletPID+"; "+keptBootlets)
		n.ExpectFailure(t, framework.TryBootlet(n.BuildThatExits(t), "1"), "ended", "this build is broken", back)
		n.ExpectBootlet(t, first)
		hangs := framework.TryBootlet(n.BuildThatHangs(t), "1")
		n.ExpectFailure(t, hangs, "could not reach the API", back)
		n.ExpectBootlet(t, first)
		// Repeating an attempt only reports its recorded result.
		n.ForbidChange(t, "echo "+framework.AgentPID)
		n.ExpectFailure(t, hangs, "could not reach the API")
	})

	withoutDisruption("a runner that dies in the seat is not a failure of the kubelet", func(t *testing.T) {
		n.ForbidChange(t, "echo "+framework.SystemRunnerPID)
		startTrial(t, n, second, "1", seatedRunnerPID)
		n.Sh(t, "kill -9 "+framework.PodRunnerPID)
		n.ExpectFailure(t, framework.TryBootlet(second, "1"), "failed its trial", back)
		n.ExpectBootlet(t, first)
		n.Sh(t, `grep -q RunnerLost /run/bootlet/seat/state.json; ! grep '"failures"' /run/bootlet/seat/state.json`)
	})

	withoutDisruption("the trial ends when its supervisor is killed", func(t *testing.T) {
		startTrial(t, n, second, "2", framework.AgentPID)
		n.Sh(t, "kill -9 $(systemctl show -P MainPID bootlet-trial)")
		n.ExpectFailure(t, framework.TryBootlet(second, "2"), "cut short", back)
		n.ExpectBootlet(t, first)
	})

	withoutDisruption("a build whose system kubelet dies is rolled back", func(t *testing.T) {
		n.Sh(t, "systemd-run --quiet --collect "+framework.TryBootlet(second, "3"))
		// The last stage is too short for a poll from outside the node.
		n.Sh(t, fmt.Sprintf("timeout %.0f bash -c 'until %s; do sleep 0.1; done' 2>/dev/null; kill -9 %s",
			framework.WaitTimeout().Seconds(), framework.RunsBuild(framework.SystemRunnerPID, second)+" -s", framework.SystemRunnerPID))
		n.ExpectFailure(t, framework.TryBootlet(second, "3"), "kubelet.service ended", back)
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
		n.Sh(t, framework.TryBootlet(second, "4"))
		n.ExpectBootlet(t, second)
		n.ExpectOutput(t, "echo "+framework.KubeletPID, kubelet)
		n.ExpectSeat(t, n.Status(t).Kubelet.Pod, fallbacks)
	})

	n.Subtest(t, "a power cut returns to the installed build, and the attempt begins again", func(t *testing.T) {
		startTrial(t, n, third, "1", seatedRunnerPID)
		n.PowerCycleOffline(t)
		n.WaitHealthy(t)
		n.ExpectBootlet(t, second)
		n.WaitForWeb(t)
		n.ForbidRestarts(t)
		n.Sh(t, framework.TryBootlet(third, "1"))
		n.ExpectBootlet(t, third)
		n.ExpectOutput(t, keptBootlets, "2")
	})
}
