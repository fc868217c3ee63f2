//go:build e2e

package framework

import (
	"fmt"
	"slices"
	"testing"
)

// GetOperationPhase is a script that prints the phase of the newest Operation.
const GetOperationPhase = "kubectl get operations --sort-by .metadata.creationTimestamp -o jsonpath='{.items[-1:].status.phase}'"

// OperationCommand returns a bootlet command that waits for its Operation, for at most three times WaitTimeout.
func OperationCommand(command string) string {
	return "bootlet " + command + " --timeout " + (3 * WaitTimeout()).String()
}

// Reconfigure returns a script that upgrades the cluster to the settings in /root/cluster.yaml, with these lines added.
func Reconfigure(lines string) string {
	return fmt.Sprintf("{ cat /root/cluster.yaml; echo '%s'; } >/root/next.yaml; %s",
		lines, OperationCommand("upgrade --config /root/next.yaml"))
}

// ExpectUpgradedTo checks that the running control plane, kube-proxy and kubelets all have the version.
func (f Fleet) ExpectUpgradedTo(t *testing.T, version string) {
	t.Helper()
	f.WaitHealthy(t)
	f.WaitForOutput(t, "the pods' images", `kubectl -n kube-system get pods `+
		`-o jsonpath='{range .items[*]}{.spec.containers[0].image}{"\n"}{end}' | grep /kube- | cut -d: -f2 | sort -u`, "v"+version)
	f.WaitForVersions(t, slices.Repeat([]string{version}, len(f.All()))...)
	f.Sh(t, "kubectl get --raw /version | grep '\"v"+version+"\"'")
}
