package status

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/bootlet/bootlet/pkg/internal/api/checks"
	"github.com/bootlet/bootlet/pkg/internal/api/kubeobject"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
)

// Evaluate evaluates a cluster's health. It is healthy when no check fails, nothing runs on a fallback, and no rollout is under way.
func Evaluate(observed Observation) Cluster {
	cluster := Cluster{Problems: []Problem{}, Nodes: []Node{}, Warnings: []string{}, now: observed.Now}
	cluster.ControlPlane = evaluateComponents(observed)
	for _, component := range cluster.ControlPlane {
		if !component.Healthy {
			cluster.Problems = append(cluster.Problems, Problem{Kind: ComponentUnhealthy, Message: component.Name + ": " + component.Message})
		}
	}
	nodes, local := observed.Nodes, observed.Local
	if local != nil && !slices.ContainsFunc(nodes, func(n corev1.Node) bool { return n.Name == local.Name }) {
		nodes = append(slices.Clone(nodes), corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: local.Name}})
	}
	for _, object := range nodes {
		n, problems := evaluateNode(object, observed)
		cluster.Nodes = append(cluster.Nodes, n)
		if ready, why := kubeobject.NodeReady(&object); ready != corev1.ConditionTrue && observed.APIErr == nil && !observed.IsUnmanaged(object) {
			cluster.Problems = append(cluster.Problems, Problem{NodeNotReady, n.Name, "node " + n.Name + ": " + NotReadyPrefix + why})
		}
		for _, problem := range problems {
			cluster.Problems = append(cluster.Problems, Problem{NodeUnhealthy, n.Name, "node " + n.Name + ": " + problem})
		}
	}
	cluster.Checks = observed.Checks
	cluster.Problems = append(cluster.Problems, checkProblems(cluster.Nodes, observed)...)
	if change := observed.Unfinished; change.isProblem() {
		w := change.describe()
		cluster.Problems = append(cluster.Problems, Problem{Kind: BetweenVersions, Message: w.Problem + "; " + w.Detail + ": " + w.Fix})
	}
	for _, warning := range Warnings(cluster.Nodes, observed) {
		cluster.Warnings = append(cluster.Warnings, warning.Problem+"; "+warning.Detail+": "+warning.Fix)
	}
	cluster.Healthy = len(cluster.Problems) == 0
	return cluster
}

// evaluateComponents returns the state of the API and, if it can be read, of each of bootlet's DaemonSets.
func evaluateComponents(observed Observation) []Component {
	if observed.APIErr != nil {
		return []Component{{Name: "api", Message: strings.Join(strings.Fields(observed.APIErr.Error()), " ")}}
	}
	all := []Component{{Name: "api", Healthy: true, Message: "ready"}}
	if observed.OwnNodeOnly {
		return all
	}
	if observed.Adopted() {
		return append(all, evaluateAdoptedKubelets(observed))
	}
	for _, name := range append(names.ControlPlane(), names.Controller, names.Kubelet) {
		component := Component{Name: name, Message: "its DaemonSet is missing; run bootlet recover on a control-plane node"}
		if set, found := observed.DaemonSet(name); found {
			component.Healthy, component.Message = RolledOut(set)
		}
		if problem := LeaderProblem(name, observed); problem != "" && component.Healthy {
			component.Healthy, component.Message = false, problem
		}
		if observed.Untested[name] != "" && component.Healthy {
			component.Message += "; whether its leader works is unknown"
		}
		all = append(all, component)
	}
	// A user who replaces kube-proxy may keep its DaemonSet, and let it select no node.
	if set, found := observed.DaemonSet(names.KubeProxy); found && set.Status.DesiredNumberScheduled > 0 {
		component := Component{Name: names.KubeProxy}
		component.Healthy, component.Message = RolledOut(set)
		all = append(all, component)
	}
	return all
}

// RolledOut reports whether every node that should have a ready, current pod of the DaemonSet has one.
func RolledOut(set appsv1.DaemonSet) (done bool, message string) {
	s := set.Status
	switch {
	case s.ObservedGeneration < set.Generation:
		return false, "the controller manager has not yet seen its last change"
	case s.DesiredNumberScheduled == 0:
		return false, "it selects no node"
	case s.UpdatedNumberScheduled < s.DesiredNumberScheduled:
		return false, fmt.Sprintf("its rollout has finished on %d of %d nodes", s.UpdatedNumberScheduled, s.DesiredNumberScheduled)
	}
	return s.NumberReady >= s.DesiredNumberScheduled, fmt.Sprintf("%d of %d pods ready", s.NumberReady, s.DesiredNumberScheduled)
}

// LeaderProblem says why a component has no working leader. It returns "" if the leader works, or the component has no election.
func LeaderProblem(name string, observed Observation) string {
	if i := slices.IndexFunc(observed.Leases, func(lease coordinationv1.Lease) bool { return lease.Name == name }); i >= 0 {
		lease := observed.Leases[i].Spec
		life := time.Duration(ptr.Deref(lease.LeaseDurationSeconds, 0)) * time.Second
		if ptr.Deref(lease.HolderIdentity, "") == "" || lease.RenewTime == nil || observed.Now.Sub(lease.RenewTime.Time) > life {
			return "it has no leader"
		}
	}
	if result, tested := observed.LeaderResults[name]; tested && !result.Working {
		if len(result.LastMissed) > 0 {
			return "its leader leaves out some of its work: " + result.LastMissed.String()
		}
		return "its leader did no work when it was last tested"
	}
	return ""
}

// evaluateNode returns a node's report, and its problems other than the Ready condition.
func evaluateNode(object corev1.Node, observed Observation) (Node, []string) {
	ready, _ := kubeobject.NodeReady(&object)
	n := Node{Name: object.Name, Ready: string(ready)}
	var problems []string
	if observed.IsUnmanaged(object) {
		return n, nil
	}
	if local := observed.Local; local != nil && local.Name == n.Name {
		if local.StoodDown != nil {
			return n, []string{local.StoodDown.Problem() + ": " + nodestate.StandDownFix}
		}
		n.Node = local.Report
		if local.MovedTo != nil {
			problems = append(problems, MovedMessage(*local)+": run 'bootlet recover'")
		}
		if !local.AgentRuns {
			problems = append(problems, "its agent is not running: systemctl start bootlet")
		}
	} else if json.Unmarshal([]byte(object.Annotations[names.StatusAnnotation]), &n.Node) != nil {
		return n, append(problems, "its agent has not reported")
	} else if n.Checks != nil && !slices.Contains(n.Checks.Names(), checks.Service) {
		problems = append(problems, "its agent has not run its checks yet")
	}
	if problem := expiredProblem(n, object, observed); problem != "" {
		problems = append(problems, problem)
	}
	problems = append(problems, KubeletProblems(n.Kubelet)...)
	if progress := rollout.ProgressOf(&object); !progress.Done && progress.Change != "" {
		problems = append(problems, "a change of its kubelet is not applied: "+cmp.Or(progress.Failure, "see bootlet kubelet status"))
	}
	return n, append(problems, CheckpointProblems(n.Node, names.IsControlPlane(object.Labels) && !observed.Adopted())...)
}

// MovedMessage returns the message for a node whose addresses have changed.
func MovedMessage(local LocalNode) string {
	from, to := strings.Join(local.Addresses, " and "), strings.Join(local.MovedTo, " and ")
	return fmt.Sprintf("this node's address has changed from %s to %s", from, to)
}

// NotReadyPrefix is the prefix of the message for a node that is not Ready.
const NotReadyPrefix = "it is not Ready: "

// KubeletProblems lists what is wrong with a node's kubelets. It is empty if a proven pod has the seat, and the fallback is ready.
func KubeletProblems(k report.Kubelet) []string {
	var problems []string
	switch {
	case k.Seat == report.ByNobody:
		problems = append(problems, "no kubelet has the seat: "+cmp.Or(k.Message, "kubelet.service has not started"))
	case !k.Serving:
		problems = append(problems, "its kubelet is not serving: "+k.Message)
	case k.Seat == report.BySystem:
		problems = append(problems, "it has no self-hosted kubelet: "+k.Message)
	case !k.Proven:
		problems = append(problems, "kubelet pod "+k.Pod+" is on trial")
	}
	if !k.FallbackReady {
		problems = append(problems, "the system kubelet does not stand by: systemctl start kubelet")
	}
	for _, pod := range k.Quarantined {
		problems = append(problems, "kubelet pod "+pod+" is quarantined: see bootlet kubelet status, and bootlet kubelet retry")
	}
	return problems
}

// CheckpointProblems lists the checkpointed DaemonSets that do not run in their own proven pod on this node.
// With controlPlane, a control-plane component that has no checkpoint is a problem too.
func CheckpointProblems(n report.Node, controlPlane bool) []string {
	checkpoints := slices.Clone(n.Checkpoints)
	for _, name := range names.ControlPlane() {
		if c := n.Checkpoint(name); controlPlane && !slices.Contains(checkpoints, c) {
			checkpoints = append(checkpoints, c)
		}
	}
	var problems []string
	for _, c := range checkpoints {
		if c.Settled {
			continue
		}
		problem := c.Name + " " + checkpointState(c)
		if c.Problem != "" {
			problem += ": " + c.Problem
		}
		problems = append(problems, problem)
	}
	return problems
}

// ControlPlaneProblems is CheckpointProblems for the control plane alone. The user's own checkpoints must not delay a pivot or a join.
func ControlPlaneProblems(n report.Node) []string {
	isUsers := func(c report.Checkpoint) bool { return !slices.Contains(names.ControlPlane(), c.Name) }
	n.Checkpoints = slices.DeleteFunc(slices.Clone(n.Checkpoints), isUsers)
	return CheckpointProblems(n, true)
}

// checkpointState describes in a few words how a checkpointed DaemonSet currently runs.
func checkpointState(c report.Checkpoint) string {
	switch {
	case c.Settled:
		return "runs in its pod"
	case c.Revision == "":
		return "has no checkpoint"
	case c.ServedBy == report.ByCheckpoint:
		return "runs from its checkpoint"
	case c.ServedBy == report.ByNobody:
		return "is down"
	}
	return "is changing pods"
}
