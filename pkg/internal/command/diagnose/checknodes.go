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
)

// group gathers the nodes that share a finding.
type group struct{ nodes, evidence []string }

func (g *group) add(node, evidence string) {
	g.nodes, g.evidence = append(g.nodes, node), append(g.evidence, node+": "+evidence)
}

func (e *examination) foundOn(g group, code, problem, fix string) {
	if len(g.nodes) > 0 {
		e.found(0, code, problem+" on "+status.Some(slices.Compact(g.nodes)), fix, g.evidence...)
	}
}

func (e *examination) isLocal(name string) bool {
	return e.Cluster.Local != nil && e.Cluster.Local.Name == name
}

// nodes yields bootlet's nodes with their objects, but not this one if a finding explains its state.
func (e *examination) nodes() iter.Seq2[status.Node, *corev1.Node] {
	return func(yield func(status.Node, *corev1.Node) bool) {
		for i, n := range e.status.Nodes {
			// Judge keeps the API's order, and adds this node if the API does not list it.
			object := &corev1.Node{}
			if i < len(e.Cluster.Nodes) {
				object = &e.Cluster.Nodes[i]
			}
			skip := e.Cluster.LeavesAlone(*object) && !e.isLocal(n.Name) || e.isLocal(n.Name) && e.explained(partKubelet|partAPI)
			if !skip && !yield(n, object) {
				return
			}
		}
	}
}

// readyNodes leaves out those whose reports are stale.
func (e *examination) readyNodes() iter.Seq2[status.Node, *corev1.Node] {
	return func(yield func(status.Node, *corev1.Node) bool) {
		for n, object := range e.nodes() {
			if (n.Ready == string(corev1.ConditionTrue) || e.isLocal(n.Name)) && !yield(n, object) {
				return
			}
		}
	}
}

func (e *examination) checkNodes() {
	var expired, notReady, pressed group
	for n, object := range e.nodes() {
		ended := status.ExpiredCertificates(n.Certificates, e.Cluster.Now)
		_, why := kubeobject.NodeReady(object)
		pressure := slices.ContainsFunc(object.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeDiskPressure && c.Status == corev1.ConditionTrue
		})
		switch {
		case len(ended) > 0 && !e.isLocal(n.Name):
			expired.add(n.Name, fmt.Sprintf("%s expired at %s", ended[0].Path, stamp(ended[0].NotAfter)))
		case n.Ready != string(corev1.ConditionTrue) && e.Cluster.APIErr == nil:
			notReady.add(n.Name, why)
		case pressure:
			pressed.add(n.Name, "its Node has the condition DiskPressure")
		}
	}
	if len(expired.nodes) > 0 {
		first := slices.IndexFunc(e.Cluster.Nodes, func(n corev1.Node) bool { return n.Name == expired.nodes[0] })
		fix := status.Renewal(expired.nodes[0], names.IsControlPlane(e.Cluster.Nodes[first].Labels), e.Cluster.Adopted())
		e.foundOn(expired, "certificates-expired", "certificates have expired", fix+"; 'bootlet status' has the command for each node")
	}
	if len(notReady.nodes) > 0 {
		fix := "run 'bootlet diagnose' on each; take one that is gone for good out with 'bootlet node remove NAME'"
		if len(notReady.nodes) == 1 && e.isLocal(notReady.nodes[0]) {
			fix = "mend what its kubelet names; see 'journalctl -u kubelet'"
		}
		e.found(0, "nodes-not-ready", "not every node is Ready: "+status.Some(notReady.nodes), fix, notReady.evidence...)
	}
	e.foundOn(pressed, "disk-pressure", "pods are evicted for lack of disk space", "free some space there")
}

func (e *examination) checkKubelets() {
	const goBack = "go back with 'bootlet kubelet rollback', or revert the config that was changed; or mend the cause and run 'bootlet kubelet retry'"
	var failed, quarantined, down, fallback group
	for n, object := range e.readyNodes() {
		switch k, failure := n.Kubelet, rollout.ProgressOf(object).Failure; {
		case failure != "":
			failed.add(n.Name, failure)
		case len(k.Quarantined) > 0:
			quarantined.add(n.Name, "pod "+strings.Join(k.Quarantined, ", ")+": "+k.Message)
		case k.Seat == report.ByNobody:
			down.add(n.Name, cmp.Or(k.Message, "no kubelet has the seat"))
		case k.Seat == report.BySystem && !e.explained(partPods|partLeaders|partController):
			fallback.add(n.Name, k.Message)
		}
	}
	e.foundOn(failed, "rollout-failed", "a change of the kubelet has failed", goBack)
	e.foundOn(quarantined, "kubelet-quarantined", "a kubelet that kept failing is quarantined", goBack)
	e.foundOn(down, "kubelet-down", "no kubelet is running", "see 'journalctl -u kubelet' there, then run 'systemctl restart kubelet'")
	e.foundOn(fallback, "kubelet-fallback", "the kubelet runs on its fallback", "see 'bootlet kubelet status'; if it stays so, "+goBack)
}

func (e *examination) checkCheckpoints() {
	var lost, standingIn group
	for n, object := range e.readyNodes() {
		local := e.isLocal(n.Name)
		if local && e.Host != nil && len(e.Host.LostCheckpoints) > 0 {
			lost.add(n.Name, strings.Join(e.Host.LostCheckpoints, ", "))
		}
		if local && e.explained(partAgent) || n.Kubelet.Seat == "" {
			continue
		}
		for _, name := range names.ControlPlane() {
			if !local && names.IsControlPlane(object.Labels) && !e.Cluster.Adopted() && n.Checkpoint(name).Revision == "" {
				lost.add(n.Name, name)
			}
		}
		for _, c := range n.Checkpoints {
			if !c.Settled && c.Revision != "" && c.ServedBy != report.ByPod && !e.explained(partPods|partLeaders) {
				standingIn.add(n.Name, status.CheckpointProblems(report.Node{Checkpoints: []report.Checkpoint{c}}, false)[0])
			}
		}
	}
	e.foundOn(lost, "checkpoints-lost", "the control plane would not survive a reboot, for lack of checkpoints",
		"a running agent makes them again within a minute; if it does not, run 'bootlet recover' there")
	e.foundOn(standingIn, "pods-failing", "checkpointed DaemonSets are not served by their own pods",
		"see 'kubectl -n kube-system get pods' and their logs; after a bad edit, run 'kubectl -n kube-system rollout undo ds/NAME'")
}
