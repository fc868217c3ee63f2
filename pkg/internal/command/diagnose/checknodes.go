package diagnose

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/kubeobject"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
	"github.com/bootlet/bootlet/pkg/internal/feature/status"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// nodeGroup collects the nodes that share a finding, with a line of evidence for each.
type nodeGroup struct{ nodes, evidence []string }

func (g *nodeGroup) add(node, evidence string) {
	g.nodes = append(g.nodes, node)
	g.evidence = append(g.evidence, node+": "+evidence)
}

// addNodeFinding adds one finding for all the nodes of g, if it has any.
func (e *examination) addNodeFinding(g nodeGroup, code, problem, fix string) {
	if len(g.nodes) > 0 {
		e.addFinding(0, code, problem+" on "+ui.ShortList(slices.Compact(g.nodes)), fix, g.evidence...)
	}
}

func (e *examination) isLocal(name string) bool {
	return e.Cluster.Local != nil && e.Cluster.Local.Name == name
}

// nodesToCheck yields the status and the Node of each node that bootlet manages.
// It skips this node if an earlier finding explains its state.
func (e *examination) nodesToCheck() iter.Seq2[status.Node, *corev1.Node] {
	return func(yield func(status.Node, *corev1.Node) bool) {
		for i, n := range e.status.Nodes {
			// e.status keeps the API's order, and has this node at the end if the API does not list it.
			object := &corev1.Node{}
			if i < len(e.Cluster.Nodes) {
				object = &e.Cluster.Nodes[i]
			}
			skip := e.Cluster.IsUnmanaged(*object) && !e.isLocal(n.Name) || e.isLocal(n.Name) && e.isExplained(partKubelet|partAPI)
			if !skip && !yield(n, object) {
				return
			}
		}
	}
}

// readyNodes yields those of nodesToCheck whose reports are current: this node, and the Ready ones.
func (e *examination) readyNodes() iter.Seq2[status.Node, *corev1.Node] {
	return func(yield func(status.Node, *corev1.Node) bool) {
		for n, object := range e.nodesToCheck() {
			if (n.Ready == string(corev1.ConditionTrue) || e.isLocal(n.Name)) && !yield(n, object) {
				return
			}
		}
	}
}

// checkNodes reports nodes that have expired certificates, are not Ready, or are under disk pressure.
func (e *examination) checkNodes() {
	var expired, notReady, diskPressure nodeGroup
	for n, object := range e.nodesToCheck() {
		ended := status.ExpiredCertificates(n.Certificates, e.Cluster.Now)
		_, why := kubeobject.NodeReady(object)
		pressure := slices.ContainsFunc(object.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeDiskPressure && c.Status == corev1.ConditionTrue
		})
		switch {
		case len(ended) > 0 && !e.isLocal(n.Name):
			expired.add(n.Name, fmt.Sprintf("%s expired at %s", ended[0].Path, ui.Time(ended[0].NotAfter)))
		case n.Ready != string(corev1.ConditionTrue) && e.Cluster.APIErr == nil:
			notReady.add(n.Name, why)
		case pressure:
			diskPressure.add(n.Name, "its Node has the condition DiskPressure")
		}
	}
	if len(expired.nodes) > 0 {
		first := slices.IndexFunc(e.Cluster.Nodes, func(n corev1.Node) bool { return n.Name == expired.nodes[0] })
		fix := status.RenewalAdvice(expired.nodes[0], names.IsControlPlane(e.Cluster.Nodes[first].Labels), e.Cluster.Adopted())
		e.addNodeFinding(expired, "certificates-expired", "certificates have expired", fix+"; 'bootlet status' has the command for each node")
	}
	if len(notReady.nodes) > 0 {
		fix := "run 'bootlet diagnose' on each; take one that is gone for good out with 'bootlet node remove NAME'"
		if len(notReady.nodes) == 1 && e.isLocal(notReady.nodes[0]) {
			fix = "fix what its kubelet names; see 'journalctl -u kubelet'"
		}
		e.addFinding(0, "nodes-not-ready", "not every node is Ready: "+ui.ShortList(notReady.nodes), fix, notReady.evidence...)
	}
	e.addNodeFinding(diskPressure, "disk-pressure", "pods are evicted for lack of disk space", "free some space there")
}

// checkKubelets reports failed rollouts, and kubelets that are quarantined, down or on their fallback.
func (e *examination) checkKubelets() {
	const goBack = "go back with 'bootlet kubelet rollback', or revert the config that was changed; " +
		"or fix the cause and run 'bootlet kubelet retry'"
	var failed, quarantined, down, fallback nodeGroup
	for n, object := range e.readyNodes() {
		switch k, failure := n.Kubelet, rollout.ProgressOf(object).Failure; {
		case failure != "":
			failed.add(n.Name, failure)
		case len(k.Quarantined) > 0:
			quarantined.add(n.Name, "pod "+strings.Join(k.Quarantined, ", ")+": "+k.Message)
		case k.Seat == report.ByNobody:
			down.add(n.Name, cmp.Or(k.Message, "no kubelet has the seat"))
		case k.Seat == report.BySystem && !e.isExplained(partPods|partLeaders|partController):
			fallback.add(n.Name, k.Message)
		}
	}
	e.addNodeFinding(failed, "rollout-failed", "a change of the kubelet has failed", goBack)
	e.addNodeFinding(quarantined, "kubelet-quarantined", "a kubelet that kept failing is quarantined", goBack)
	e.addNodeFinding(down, "kubelet-down", "no kubelet is running", "see 'journalctl -u kubelet' there, then run 'systemctl restart kubelet'")
	e.addNodeFinding(fallback, "kubelet-fallback", "the kubelet runs on its fallback", "see 'bootlet kubelet status'; if it stays so, "+goBack)
}

// checkCheckpoints reports missing checkpoints, and checkpoints that run instead of their DaemonSet's pod.
func (e *examination) checkCheckpoints() {
	var lost, notOnOwnPods nodeGroup
	for n, object := range e.readyNodes() {
		local := e.isLocal(n.Name)
		if local && e.Host != nil && len(e.Host.LostCheckpoints) > 0 {
			lost.add(n.Name, strings.Join(e.Host.LostCheckpoints, ", "))
		}
		if local && e.isExplained(partAgent) || n.Kubelet.Seat == "" {
			continue
		}
		for _, name := range names.ControlPlane() {
			if !local && names.IsControlPlane(object.Labels) && !e.Cluster.Adopted() && n.Checkpoint(name).Revision == "" {
				lost.add(n.Name, name)
			}
		}
		for _, c := range n.Checkpoints {
			if !c.Settled && c.Revision != "" && c.ServedBy != report.ByPod && !e.isExplained(partPods|partLeaders) {
				notOnOwnPods.add(n.Name, status.CheckpointProblems(report.Node{Checkpoints: []report.Checkpoint{c}}, false)[0])
			}
		}
	}
	e.addNodeFinding(lost, "checkpoints-lost", "the control plane would not survive a reboot, for lack of checkpoints",
		"a running agent makes them again within a minute; if it does not, run 'bootlet recover' there")
	e.addNodeFinding(notOnOwnPods, "pods-failing", "checkpointed DaemonSets are not served by their own pods",
		"see 'kubectl -n kube-system get pods' and their logs; after a bad edit, run 'kubectl -n kube-system rollout undo ds/NAME'")
}
