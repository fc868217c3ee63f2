//go:build e2e

package framework

import (
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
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

// StartBootletTrial gives target the NodeStep with which an Operation tries a build, and nothing else of that Operation.
// n is a control-plane node. id identifies the attempt.
func (n *Node) StartBootletTrial(t *testing.T, target *Node, build, id string) {
	t.Helper()
	sha := target.Sh(t, "sha256sum <"+build+" | cut -c-64")
	target.Sh(t, fmt.Sprintf("install -D %s /var/lib/bootlet/store/%s/kubelet; sync", build, sha))
	n.Apply(t, fmt.Sprintf(`{"apiVersion": "bootlet.io/v1alpha1", "kind": "NodeStep", "metadata": {"name": %q},
		"spec": {"id": %q, "action": "TryBootlet", "builds": [{"arch": %q, "sha256": %q}]}}`, target.Name, id, runtime.GOARCH, sha))
}

// ExpectTrialResult waits until the node reports the end of the NodeStep id. It checks the state, and that the message has each text.
func (n *Node) ExpectTrialResult(t *testing.T, id, state string, texts ...string) {
	t.Helper()
	var result struct{ ID, State, Message string }
	Eventually(t, "the trial's result", func() error {
		text, err := n.Try(t, "kubectl get node "+n.Name+` -o jsonpath='{.metadata.annotations.bootlet\.io/step}'`)
		if err = errors.Join(err, json.Unmarshal([]byte(text), &result)); err == nil && (result.ID != id || result.State == "Running") {
			return fmt.Errorf("the node reports %s", text)
		}
		return err
	})
	if result.State != state || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(result.Message, text) }) {
		t.Errorf("want %s and %q from the trial, got %+v", state, texts, result)
	}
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
