//go:build e2e

package framework

import (
	"fmt"
	"slices"
	"strings"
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

// RunWithKills starts a bootlet command's Operation, and kills the controller and the agents at each of its steps.
// It returns when the Operation has reached that phase.
func (f Fleet) RunWithKills(t *testing.T, command, phase string) {
	t.Helper()
	// Without the container that has exited, the kubelet starts the next one with no back-off.
	const kill = `for id in $(crictl ps -q --name '^bootlet-controller$' --label io.kubernetes.pod.namespace=kube-system); do
			crictl stop -t 0 $id; crictl rm $id
		done || true
		systemctl kill -s KILL --kill-who main bootlet || true`
	name := f.Sh(t, "bootlet "+command+" --no-wait -o json 2>/dev/null | grep -m1 -oP '\"name\": \"\\K[^\"]+'")
	kills := 0
	for last, now := "", ""; !strings.HasPrefix(now, phase); last = now {
		Eventually(t, "the step after "+last, func() (err error) {
			now, err = f.Try(t, "kubectl get operation "+name+" -o jsonpath='{.status.phase} {.status.progress} {.status.message}'")
			if fields := strings.Fields(now); err != nil || len(fields) < 2 || strings.HasPrefix(last, fields[0]+" "+fields[1]) {
				return fmt.Errorf("it is %s: %w", now, err)
			}
			return nil
		})
		if strings.HasPrefix(now, "Running") {
			for _, n := range f.All() {
				n.Sh(t, kill)
			}
			kills++
		} else if !strings.HasPrefix(now, phase) {
			t.Fatalf("want the phase %s, got %s", phase, now)
		}
	}
	t.Logf("%s: killed at %d steps", command, kills)
	if kills == 0 {
		t.Error("it was never killed")
	}
}
