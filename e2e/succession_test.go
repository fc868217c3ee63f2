//go:build e2e

package e2e

import (
	"fmt"
	"testing"
)

const (
	installedBootlet = "/opt/bootlet/bin/bootlet"
	// seatedRunner prints the pid of the runner whose kubelet has the seat.
	seatedRunner = "$(($(ps -o ppid= -p " + seated + ")))"
	agentProcess = "$(systemctl show -P MainPID bootlet)"
	proxyProcess = "$(systemctl show -P MainPID bootlet-proxy)"
	keptBootlets = "ls -d /opt/bootlet/bin/bootlet-* | wc -l"
)

// goodBuild writes a bootlet that differs from the lab's only in its digest, and returns its path in the node.
func (n *node) goodBuild(t *testing.T, name string) string {
	t.Helper()
	path := "/root/bootlet-" + name
	n.sh(t, fmt.Sprintf("{ cat $(command -v bootlet); echo %s; } >%s; chmod +x %[2]s; sync %[2]s", name, path))
	return path
}

// brokenBuild writes a bootlet that runs script in place of the hidden commands that match the shell pattern roles.
func (n *node) brokenBuild(t *testing.T, name, roles, script string) string {
	t.Helper()
	path := "/root/bootlet-" + name
	n.write(t, path, fmt.Sprintf("#!/bin/sh\ncase $2 in %s) %s;; esac\nexec %s \"$@\"\n", roles, script, n.sh(t, "command -v bootlet")), 0o755)
	return path
}

func (n *node) buildThatFailsItsCheck(t *testing.T) string {
	return n.brokenBuild(t, "unfit", "self-check", "echo cannot read the state >&2; exit 1")
}

func (n *node) buildThatExits(t *testing.T) string {
	return n.brokenBuild(t, "exits", "agent|api-proxy|pod-kubelet", "echo this build is broken >&2; exit 1")
}

func (n *node) buildThatHangs(t *testing.T) string {
	return n.brokenBuild(t, "hangs", "agent|api-proxy|pod-kubelet", "trap '' TERM; exec sleep infinity")
}

// runsBuild is a script that succeeds if the process runs that build.
func runsBuild(pid, build string) string { return fmt.Sprintf("cmp /proc/%s/exe %s", pid, build) }

// expectBootlet checks that the node is healthy, wholly on one build, and has nothing left of a trial.
func (n *node) expectBootlet(t *testing.T, build string) {
	t.Helper()
	n.sh(t, "cmp "+installedBootlet+" "+build+"; test ! -e /run/bootlet/trial")
	for _, pid := range []string{agentProcess, proxyProcess, systemRunner, podRunner} {
		n.sh(t, runsBuild(pid, build))
	}
	n.awaitHealthy(t)
}

func tryBootlet(build, attempt string) string {
	return fmt.Sprintf("$(command -v bootlet) internal try-bootlet -- %s '%s'", build, attempt)
}

// tryUntil begins a trial, and returns once that process runs the build.
func (n *node) tryUntil(t *testing.T, build, attempt, pid string) {
	t.Helper()
	n.sh(t, "systemd-run --quiet --collect "+tryBootlet(build, attempt))
	n.await(t, "the build on trial", runsBuild(pid, build))
}

func TestBootletOnTrial(t *testing.T) {
	const back = "the node runs its previous bootlet"
	n := newQuickCluster(t)
	n.startWeb(t)
	first, second, third := n.sh(t, "command -v bootlet"), n.goodBuild(t, "second"), n.goodBuild(t, "third")

	undisturbed := func(name string, do func(t *testing.T)) {
		n.subtest(t, name, func(t *testing.T) {
			n.keepContainers(t)
			n.keepOutput(t, `kubectl get nodes -o jsonpath='{range .items[0].status.conditions[?(@.type=="Ready")]}{.status} {.lastTransitionTime}{end}'`)
			do(t)
		})
	}

	undisturbed("the installed build, and one that fails its check, restart nothing", func(t *testing.T) {
		n.keepOutput(t, "echo "+agentProcess+" "+proxyProcess+" "+seated+"; "+keptBootlets)
		n.sh(t, tryBootlet(first, "same"))
		n.expectFailure(t, tryBootlet(n.buildThatFailsItsCheck(t), "-$odd %n"), "self-check failed", "cannot read the state", back)
	})

	undisturbed("a build whose roles exit or hang never gets the kubelet", func(t *testing.T) {
		n.keepOutput(t, "echo "+systemRunner+" "+seated+"; "+keptBootlets)
		n.expectFailure(t, tryBootlet(n.buildThatExits(t), "1"), "ended", "this build is broken", back)
		n.expectBootlet(t, first)
		hangs := tryBootlet(n.buildThatHangs(t), "1")
		n.expectFailure(t, hangs, "could not reach the API", back)
		n.expectBootlet(t, first)
		// The same attempt is only answered.
		n.keepOutput(t, "echo "+agentProcess)
		n.expectFailure(t, hangs, "could not reach the API")
	})

	undisturbed("a runner that dies in the seat counts against no kubelet", func(t *testing.T) {
		n.keepOutput(t, "echo "+systemRunner)
		n.tryUntil(t, second, "1", seatedRunner)
		n.sh(t, "kill -9 "+podRunner)
		n.expectFailure(t, tryBootlet(second, "1"), "failed its trial", back)
		n.expectBootlet(t, first)
		n.sh(t, `grep -q RunnerLost /run/bootlet/seat/state.json; ! grep '"failures"' /run/bootlet/seat/state.json`)
	})

	undisturbed("the trial does not outlive its supervisor", func(t *testing.T) {
		n.tryUntil(t, second, "2", agentProcess)
		n.sh(t, "kill -9 $(systemctl show -P MainPID bootlet-trial)")
		n.expectFailure(t, tryBootlet(second, "2"), "cut short", back)
		n.expectBootlet(t, first)
	})

	undisturbed("a build whose system kubelet dies is taken out again", func(t *testing.T) {
		n.sh(t, "systemd-run --quiet --collect "+tryBootlet(second, "3"))
		// The last stage is too short for a poll from outside the node.
		n.sh(t, fmt.Sprintf("timeout %.0f bash -c 'until %s; do sleep 0.1; done' 2>/dev/null; kill -9 %s",
			patience().Seconds(), runsBuild(systemRunner, second)+" -s", systemRunner))
		n.expectFailure(t, tryBootlet(second, "3"), "kubelet.service ended", back)
		n.expectBootlet(t, first)
	})

	undisturbed("a good build takes over, and writes its units", func(t *testing.T) {
		const unit = "/etc/systemd/system/bootlet.service"
		n.keepOutput(t, "cat "+unit)
		n.sh(t, "echo '# of another release' >>"+unit+"; systemctl daemon-reload")
		fallbacks := n.status(t).Kubelet.Fallbacks
		n.tryUntil(t, second, "4", seatedRunner)
		n.sh(t, runsBuild(systemRunner, first)+"; cmp "+installedBootlet+" "+first)
		kubelet := n.sh(t, "echo "+seated)
		n.sh(t, tryBootlet(second, "4"))
		n.expectBootlet(t, second)
		n.expectOutput(t, "echo "+seated, kubelet)
		n.expectSameSeat(t, n.status(t).Kubelet.Pod, fallbacks)
	})

	n.subtest(t, "a power cut returns to the installed build, and the attempt begins again", func(t *testing.T) {
		n.tryUntil(t, third, "1", seatedRunner)
		n.powerCut(t)
		n.awaitHealthy(t)
		n.expectBootlet(t, second)
		n.awaitWeb(t)
		n.keepContainers(t)
		n.sh(t, tryBootlet(third, "1"))
		n.expectBootlet(t, third)
		n.expectOutput(t, keptBootlets, "2")
	})
}
