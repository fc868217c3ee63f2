//go:build e2e

package framework

import (
	"fmt"
	"testing"
)

// InstalledBootlet is the path of the bootlet that a node's units run.
const InstalledBootlet = "/opt/bootlet/bin/bootlet"

// GoodBuild writes a bootlet that differs from the lab's only in its digest, and returns its path in the node.
func (n *Node) GoodBuild(t *testing.T, name string) string {
	t.Helper()
	path := "/root/bootlet-" + name
	n.Sh(t, fmt.Sprintf("{ cat $(command -v bootlet); echo %s; } >%s; chmod +x %[2]s; sync %[2]s", name, path))
	return path
}

// BrokenBuild writes a bootlet that runs script in place of the hidden commands that match the shell pattern roles.
func (n *Node) BrokenBuild(t *testing.T, name, roles, script string) string {
	t.Helper()
	path := "/root/bootlet-" + name
	n.Write(t, path, fmt.Sprintf("#!/bin/sh\ncase $2 in %s) %s;; esac\nexec %s \"$@\"\n", roles, script, n.Sh(t, "command -v bootlet")), 0o755)
	return path
}

// BuildThatFailsSelfCheck writes a bootlet whose self-check fails, and returns its path in the node.
func (n *Node) BuildThatFailsSelfCheck(t *testing.T) string {
	return n.BrokenBuild(t, "unfit", "self-check", "echo cannot read the state >&2; exit 1")
}

// BuildThatExits writes a bootlet whose daemons exit at once, and returns its path in the node.
func (n *Node) BuildThatExits(t *testing.T) string {
	return n.BrokenBuild(t, "exits", "agent|api-proxy|pod-kubelet", "echo this build is broken >&2; exit 1")
}

// BuildThatHangs writes a bootlet whose daemons hang and ignore SIGTERM, and returns its path in the node.
func (n *Node) BuildThatHangs(t *testing.T) string {
	return n.BrokenBuild(t, "hangs", "agent|api-proxy|pod-kubelet", "trap '' TERM; exec sleep infinity")
}

// TryBootlet returns the command that runs the trial of a build and waits for its result. attempt identifies the trial.
func TryBootlet(build, attempt string) string {
	return fmt.Sprintf("$(command -v bootlet) internal try-bootlet -- %s '%s'", build, attempt)
}

// RunsBuild returns a script that succeeds if the process runs that build.
func RunsBuild(pid, build string) string { return fmt.Sprintf("cmp /proc/%s/exe %s", pid, build) }

// ExpectBootlet checks that the node is healthy, that all of bootlet's processes run the build, and that no trial is left.
func (n *Node) ExpectBootlet(t *testing.T, build string) {
	t.Helper()
	n.Sh(t, "cmp "+InstalledBootlet+" "+build+"; test ! -e /run/bootlet/trial")
	for _, pid := range []string{AgentPID, ProxyPID, SystemRunnerPID, PodRunnerPID} {
		n.Sh(t, RunsBuild(pid, build))
	}
	n.WaitHealthy(t)
}
