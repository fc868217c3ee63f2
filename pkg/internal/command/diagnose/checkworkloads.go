package diagnose

import (
	"context"
	"fmt"

	"github.com/bootlet/bootlet/pkg/internal/api/checks"
	"github.com/bootlet/bootlet/pkg/internal/feature/health"
	"github.com/bootlet/bootlet/pkg/internal/feature/status"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
)

// checkHealth reports the checks of `bootlet status` that fail, unless the failure of a component explains them.
func (e *examination) checkHealth() {
	for _, result := range e.Cluster.Checks.With(checks.Failing) {
		if !e.isExplained(partPods) {
			e.addFinding(partController, string(result.Name), "some of bootlet's objects are missing", result.Name.Fix(), result.Message)
		}
	}
	for _, group := range status.GroupChecks(e.status.Nodes, e.Cluster, checks.Failing) {
		// A full etcd is a cause of other failures, and not a symptom.
		if group.Name == checks.EtcdSpace || !e.isExplained(partServices|partKubelet|partEtcd|partAPI|partPods) {
			e.addFinding(0, string(group.Name), fmt.Sprintf("the check %s fails on %s", group.Name, group.Where()), group.Name.Fix(), group.Message)
		}
	}
	for _, result := range e.PodChecks.With(checks.Failing) {
		problem := fmt.Sprintf("the check %s fails in a pod on this node", result.Name)
		e.addFinding(0, string(result.Name), problem, result.Name.Fix(), result.Message)
	}
}

// runProbePod adds the checks of a pod on this node. They take seconds, and say nothing new while something else is wrong.
func (d Diagnoser) runProbePod(ctx context.Context, observed *Observations) {
	settings, err := d.machine.Settings()
	if err != nil || observed.Host == nil || !status.Evaluate(observed.Cluster).Healthy {
		return
	}
	runtime, err := cri.Dial(settings.RuntimeSocket)
	if !observed.recordError("a pod on this node", err) {
		return
	}
	defer runtime.Close()
	host := health.Host{Node: d.machine.Node, Settings: settings, Client: d.collector.Client()}
	observed.PodChecks = health.ProbePod{Host: host, Runtime: runtime}.RunProven(ctx)
	for _, result := range observed.PodChecks.With(checks.Unknown) {
		observed.Unchecked = append(observed.Unchecked, string(result.Name)+": "+result.Message)
	}
}
