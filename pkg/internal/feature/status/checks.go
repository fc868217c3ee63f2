package status

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/checks"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/feature/health"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// runChecks runs the checks that this host can run at once, so that `status` does not show results that are some seconds old.
func (c Collector) runChecks(ctx context.Context) (names []checks.Name, results checks.Results) {
	settings, err := c.node.Settings()
	if err != nil {
		return nil, nil
	}
	host := health.Host{Node: c.node, Settings: settings, Client: c.client}
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	etcd := make(chan checks.Results, 1)
	go func() {
		defer close(etcd)
		if observed, found := host.ObserveEtcd(ctx); found {
			etcd <- observed.Results()
		}
	}()
	return append(health.NetworkChecks(), checks.Etcd, checks.EtcdSpace), append(host.Network(ctx), <-etcd...)
}

// checkProblems returns a problem for each failing check of the cluster, and of each node that is Ready or is this host.
// Nodes on which a check fails in the same way share one problem.
func checkProblems(nodes []Node, observed Observation) (problems []Problem) {
	for _, result := range observed.Checks.With(checks.Failing) {
		problems = append(problems, Problem{Kind: CheckFailing, Message: result.String() + ": " + result.Name.Fix()})
	}
	for _, group := range GroupChecks(nodes, observed, checks.Failing) {
		message := fmt.Sprintf("%s: %s: %s", group.Where(), group.Result, group.Name.Fix())
		problems = append(problems, Problem{Kind: CheckFailing, Message: ui.SafeLine(message)})
	}
	return problems
}

// CheckGroup is one result, with the nodes that have it.
type CheckGroup struct {
	checks.Result
	Nodes []string
}

// Where names the group's nodes.
func (g CheckGroup) Where() string {
	if len(g.Nodes) == 1 {
		return "node " + g.Nodes[0]
	}
	return "nodes " + ui.ShortList(g.Nodes)
}

// GroupChecks groups the nodes' results that have a state. It leaves out the last report of a node that has stopped reporting,
// and the checks of the whole cluster, which Observation.Checks covers.
func GroupChecks(nodes []Node, observed Observation, state checks.State) (groups []CheckGroup) {
	// A node of a release with no checks has no address in its pod range until it runs a pod there, and so answers no ping.
	upgrading := slices.ContainsFunc(nodes, func(n Node) bool { return n.Checks == nil && n.Kubelet.Version != "" })
	index := map[checks.Result]int{}
	for _, n := range nodes {
		isLocal := observed.Local != nil && observed.Local.Name == n.Name
		for _, result := range n.Checks.With(state) {
			isStale := !isLocal && n.Ready == string(corev1.ConditionUnknown)
			if isStale || result.Name == checks.Objects || result.Name == checks.NetworkPolicy || result.Name == checks.PodNetwork && upgrading {
				continue
			}
			if _, known := index[result]; !known {
				index[result], groups = len(groups), append(groups, CheckGroup{Result: result})
			}
			groups[index[result]].Nodes = append(groups[index[result]].Nodes, n.Name)
		}
	}
	return groups
}

// undoneWarningTime is for how long `status` warns of an add-on's change that was undone.
const undoneWarningTime = time.Hour

// checkWarnings returns a warning for each check that warns, each task that a leader has stopped doing, and each undone change.
func checkWarnings(nodes []Node, observed Observation) (warnings []Warning) {
	for _, result := range observed.Checks.With(checks.Warning) {
		warnings = append(warnings, Warning{
			Code: string(result.Name), Problem: fmt.Sprintf("the check %s warns", result.Name), Detail: result.Message, Fix: result.Name.Fix(),
		})
	}
	for _, group := range GroupChecks(nodes, observed, checks.Warning) {
		warnings = append(warnings, Warning{
			Code: string(group.Name), Problem: ui.SafeLine(fmt.Sprintf("the check %s warns on %s", group.Name, group.Where())),
			Detail: ui.SafeLine(group.Message), Fix: group.Name.Fix(),
		})
	}
	for _, component := range []string{names.ControllerManager, names.Scheduler} {
		set, _ := observed.DaemonSet(component)
		if _, err := checks.OnLeader.Expected(set.Spec.Template.Annotations); err != nil {
			warnings = append(warnings, Warning{
				Code: "unknown-check", Problem: "an annotation of " + component + " has no effect", Detail: err.Error(), Fix: "correct it",
			})
		}
		if stopped := observed.LeaderResults[component].Stopped; len(stopped) > 0 {
			warnings = append(warnings, Warning{
				Code: "leader-stopped", Problem: component + " has stopped doing some of its work", Detail: stopped.String(),
				Fix: fmt.Sprintf("see 'kubectl -n %s logs ds/%s'", names.Namespace, component),
			})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(observed.Undone)) {
		if undone := observed.Undone[name]; observed.Now.Sub(undone.At) < undoneWarningTime {
			warnings = append(warnings, Warning{
				Code: "addon-change-undone", Problem: fmt.Sprintf("a change of %s failed, and was undone at %s", name, ui.Time(undone.At)),
				Detail: ui.SafeLine(undone.Why), Fix: "correct the change, which ConfigMap " + names.AddonsConfigMap + " has kept, and make it again",
			})
		}
	}
	return warnings
}
