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

	"github.com/bootlet/bootlet/pkg/internal/api/kubeobject"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
)

// Judge calls a cluster healthy when nothing in it runs on a fallback, and no rollout is under way.
func Judge(facts Facts) Cluster {
	cluster := Cluster{Problems: []Problem{}, ControlPlane: components(facts), Nodes: []Node{}, Warnings: []string{}, now: facts.Now}
	for _, component := range cluster.ControlPlane {
		if !component.Healthy {
			cluster.Problems = append(cluster.Problems, Problem{Kind: ComponentUnhealthy, Message: component.Name + ": " + component.Message})
		}
	}
	nodes, local := facts.Nodes, facts.Local
	if local != nil && !slices.ContainsFunc(nodes, func(n corev1.Node) bool { return n.Name == local.Name }) {
		nodes = append(slices.Clone(nodes), corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: local.Name}})
	}
	for _, object := range nodes {
		n, problems := judgeNode(object, facts)
		cluster.Nodes = append(cluster.Nodes, n)
		if ready, why := kubeobject.NodeReady(&object); ready != corev1.ConditionTrue && facts.APIErr == nil && !facts.LeavesAlone(object) {
			cluster.Problems = append(cluster.Problems, Problem{NodeNotReady, n.Name, "node " + n.Name + ": " + NotReady + why})
		}
		for _, problem := range problems {
			cluster.Problems = append(cluster.Problems, Problem{NodeUnhealthy, n.Name, "node " + n.Name + ": " + problem})
		}
	}
	for _, warning := range Warnings(cluster.Nodes, facts) {
		cluster.Warnings = append(cluster.Warnings, warning.Problem+"; "+warning.Detail+": "+warning.Fix)
	}
	cluster.Healthy = len(cluster.Problems) == 0
	return cluster
}

func components(facts Facts) []Component {
	if facts.APIErr != nil {
		return []Component{{Name: "api", Message: strings.Join(strings.Fields(facts.APIErr.Error()), " ")}}
	}
	all := []Component{{Name: "api", Healthy: true, Message: "ready"}}
	if facts.OwnNodeOnly {
		return all
	}
	if facts.Adopted() {
		return append(all, adoptedKubelets(facts))
	}
	for _, name := range append(names.ControlPlane(), names.Controller, names.Kubelet) {
		component := Component{Name: name, Message: "its DaemonSet is missing; run bootlet recover on a control-plane node"}
		if set, found := facts.DaemonSet(name); found {
			component.Healthy, component.Message = RolledOut(set)
		}
		if trouble := LeaderTrouble(name, facts); trouble != "" && component.Healthy {
			component.Healthy, component.Message = false, trouble
		}
		if facts.Untested[name] != "" && component.Healthy {
			component.Message += "; whether its leader works is unknown"
		}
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

// LeaderTrouble finds none in a component that holds no election.
func LeaderTrouble(name string, facts Facts) string {
	if i := slices.IndexFunc(facts.Leases, func(lease coordinationv1.Lease) bool { return lease.Name == name }); i >= 0 {
		lease := facts.Leases[i].Spec
		life := time.Duration(ptr.Deref(lease.LeaseDurationSeconds, 0)) * time.Second
		if ptr.Deref(lease.HolderIdentity, "") == "" || lease.RenewTime == nil || facts.Now.Sub(lease.RenewTime.Time) > life {
			return "it has no leader"
		}
	}
	if verdict, tested := facts.Verdicts[name]; tested && !verdict.Working {
		return "its leader did no work when it was last tested"
	}
	return ""
}

// judgeNode returns a node's report, and what is wrong in it.
func judgeNode(object corev1.Node, facts Facts) (Node, []string) {
	ready, _ := kubeobject.NodeReady(&object)
	n := Node{Name: object.Name, Ready: string(ready)}
	var problems []string
	if facts.LeavesAlone(object) {
		return n, nil
	}
	if local := facts.Local; local != nil && local.Name == n.Name {
		if local.StoodDown != nil {
			return n, []string{local.StoodDown.Problem() + ": " + nodestate.StandDownFix}
		}
		n.Node = local.Report
		if local.MovedTo != nil {
			problems = append(problems, Moved(*local)+": run 'bootlet recover'")
		}
		if !local.AgentRuns {
			problems = append(problems, "its agent is not running: systemctl start bootlet")
		}
	} else if json.Unmarshal([]byte(object.Annotations[names.StatusAnnotation]), &n.Node) != nil {
		return n, append(problems, "its agent has not reported")
	}
	if problem := expiredProblem(n, object, facts); problem != "" {
		problems = append(problems, problem)
	}
	problems = append(problems, KubeletProblems(n.Kubelet)...)
	if progress := rollout.ProgressOf(&object); !progress.Done && progress.Change != "" {
		problems = append(problems, "a change of its kubelet is not applied: "+cmp.Or(progress.Failure, "see bootlet kubelet status"))
	}
	return n, append(problems, CheckpointProblems(n.Node, names.IsControlPlane(object.Labels) && !facts.Adopted())...)
}

// Moved says from which addresses to which a node has moved.
func Moved(local Local) string {
	from, to := strings.Join(local.Addresses, " and "), strings.Join(local.MovedTo, " and ")
	return fmt.Sprintf("this node's address has changed from %s to %s", from, to)
}

// NotReady begins the problem of a node that is not Ready.
const NotReady = "it is not Ready: "

// KubeletProblems is empty while a proven pod has the seat and the system kubelet stands by.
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

// CheckpointProblems is empty while each checkpointed DaemonSet is served by its own proven pod.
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
		problem := c.Name + " " + describe(c)
		if c.Problem != "" {
			problem += ": " + c.Problem
		}
		problems = append(problems, problem)
	}
	return problems
}

// ControlPlaneProblems leaves out the user's own checkpoints, which hold up no pivot and no join.
func ControlPlaneProblems(n report.Node) []string {
	isUsers := func(c report.Checkpoint) bool { return !slices.Contains(names.ControlPlane(), c.Name) }
	n.Checkpoints = slices.DeleteFunc(slices.Clone(n.Checkpoints), isUsers)
	return CheckpointProblems(n, true)
}

func describe(c report.Checkpoint) string {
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
