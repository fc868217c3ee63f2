//go:build e2e

package framework

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/bootlet/bootlet/hack/lab"
)

// steadyLog is where a worker's client writes a line for each request: the reply, or the error and its time.
const steadyLog = "/run/steady/log"

// StartSteadyWorkload starts a Service on the control-plane node, and on each worker a client that keeps reaching it by its name.
func (f Fleet) StartSteadyWorkload(t *testing.T) {
	t.Helper()
	f.Apply(t, Fixture(t, "steady.yaml"))
	for _, n := range f.Workers {
		n.WaitForOutput(t, "the steady client", "tail -n 4 "+steadyLog+" | xargs", "hello hello hello hello")
	}
}

// ForbidFailedRequests fails the test if the API's client, or the steady client of any worker, sees a failure before the test ends.
func (f Fleet) ForbidFailedRequests(t *testing.T) {
	t.Helper()
	f.ForbidAPIOutage(t)
	for _, n := range f.Workers {
		n.Sh(t, ": >"+steadyLog)
		t.Cleanup(func() {
			log, err := n.Try(t, "cat "+steadyLog)
			requests := strings.Split(log, "\n")
			failed := slices.DeleteFunc(slices.Clone(requests), func(line string) bool { return line == "hello" })
			t.Logf("the workload on %s: %d of %d requests failed", n.Name, len(failed), len(requests))
			if err != nil || len(failed) > 0 {
				t.Errorf("the workload on %s saw failures (%v): %q", n.Name, err, failed[:min(5, len(failed))])
			}
		})
	}
}

// ExpectNewPodsWork runs a Job with a pod on each node, which must reach the steady Service by its name at its first try.
func (f Fleet) ExpectNewPodsWork(t *testing.T) {
	t.Helper()
	var jobs string
	for _, n := range f.All() {
		jobs += fmt.Sprintf(`{"apiVersion":"batch/v1","kind":"Job","metadata":{"name":"new-%s","labels":{"app":"new"}},"spec":{`+
			`"backoffLimit":0,"template":{"spec":{"restartPolicy":"Never","nodeSelector":{"kubernetes.io/hostname":%q},`+
			`"containers":[{"name":"new","image":%q,"command":["wget","-qO-","http://steady"]}]}}}}`, n.Name, n.Name, lab.BusyboxImage)
	}
	f.Sh(t, "kubectl delete job -l app=new --wait=false")
	f.Apply(t, jobs)
	f.WaitForOutput(t, "a new pod on each node", "kubectl get job -l app=new -o jsonpath='{.items[*].status.succeeded}'",
		strings.Join(slices.Repeat([]string{"1"}, len(f.All())), " "))
}
