package rollout

import (
	"cmp"
	"slices"

	"github.com/bootlet/bootlet/pkg/internal/api/drain"
)

// State is a node's state in a rollout. The package comment describes each one.
type State string

// The states. Scripts read them in `bootlet kubelet status`.
const (
	StateDone     State = "Done"
	StateChecking State = "Checking"
	StateWaiting  State = "Waiting"
	StateDraining State = "Draining"
	StateTrying   State = "Trying"
	StateFailed   State = "Failed"
	StateAway     State = "Away"
)

// Step is the result of Plan for one node.
type Step struct {
	Node
	// Next is the permit that the node's pod should carry now.
	Next  Permit
	State State
	// Why says what the node waits for, or how it failed.
	Why string
	// Drain is the drain rule for the node's pending change.
	Drain drain.Rule
}

// Busy reports whether the node is being drained or on trial.
func (s Step) Busy() bool { return s.State == StateDraining || s.State == StateTrying }

// Plan returns each node's state and next permit, in the order in which the nodes are changed. It keeps nothing between calls,
// so a new controller continues where the last one ended.
func Plan(c Cluster) []Step {
	p := planner{Cluster: c, failedOn: map[string]string{}, passedOn: map[string]int{}}
	steps := make([]Step, len(c.Nodes))
	for i, node := range c.Nodes {
		steps[i] = p.initialStep(node)
		// A current failure blocks the other nodes through failedOn instead.
		if last := node.Progress.LastFailure; last.Parts != nil && last.Retry == c.Settings.Retry && steps[i].Progress.Failure == "" {
			p.failedEarlier = append(p.failedEarlier, node)
		}
	}
	// Nodes that have failed go first, so that a retry harms no further node. Then workers go before the control plane.
	slices.SortFunc(steps, func(a, b Step) int {
		failedFirst := falseFirst(!a.Progress.FailedBefore, !b.Progress.FailedBefore)
		return cmp.Or(failedFirst, falseFirst(a.ControlPlane, b.ControlPlane), cmp.Compare(a.Name, b.Name))
	})
	for i := range steps {
		p.recordResult(&steps[i])
	}
	for i := range steps {
		p.countOrRevoke(&steps[i])
	}
	for i := range steps {
		if steps[i].State == StateWaiting {
			p.startIfAllowed(&steps[i])
		}
	}
	return steps
}

// falseFirst compares two booleans as cmp.Compare would, with false before true.
func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}

// planner holds what one call of Plan has learned about all nodes.
type planner struct {
	Cluster
	// failedOn names, for each part, a node on which it has failed.
	failedOn map[string]string
	// passedOn counts, for each part, the nodes on which it has passed a trial.
	passedOn map[string]int
	// failedEarlier are the nodes that now have another change, but whose last failure has not been retried.
	failedEarlier []Node
	// busy are the nodes that count against the limit on concurrent changes.
	busy []string
	// alone says that one of the busy nodes must be the only one.
	alone bool
	// draining and controlPlane each name a busy node of that kind, of which there is at most one.
	draining, controlPlane string
}

// initialStep returns a node's step as it follows from that node alone. Plan then adjusts it for the other nodes.
func (p *planner) initialStep(node Node) Step {
	s := Step{Node: node, Next: node.Permit}
	if node.Permit.Change != node.Wanted.Change {
		s.Next = node.Wanted
	}
	if s.Progress.Change != s.Next.Change {
		s.Progress = Progress{FailedBefore: s.Progress.FailedBefore || s.Progress.Failure != ""}
	}
	s.Drain = p.Settings.DrainRule(s.OverrideKeys()...)
	if under := s.Next.BlockedUnder; under != (drain.Rule{}) && under != s.Drain {
		s.Next.Blocked, s.Next.BlockedUnder = "", drain.Rule{}
	}
	checked := s.Progress.Change != ""
	s.Why = cmp.Or(s.Next.Invalid, s.Progress.Failure, s.Next.Blocked, s.PodFailure)
	if s.Why == "" && checked && !s.Progress.Done {
		if err := p.Bounds.Check(s.Progress.Version); err != nil {
			s.Why = err.Error()
		}
	}
	switch {
	case s.Why != "":
		s.State = StateFailed
	case s.Progress.Done:
		s.State = StateDone
	case s.Away:
		s.State, s.Why = StateAway, "its kubelet has stopped reporting, or its runtime is down"
	case s.Progress.WentBack:
		s.Next.Stage, s.State, s.Why = Proposed, StateChecking, "the checks of its previous kubelet, to which it has gone back"
	case s.Next.Stage == Permitted:
		s.State = StateTrying
	case !checked:
		s.State, s.Why = StateChecking, "its pod to fetch and check the kubelet"
	case s.Next.Stage == Draining:
		s.State, s.Why = StateDraining, s.Next.DrainWaitsFor
	default:
		s.State = StateWaiting
	}
	return s
}

// recordResult records the parts that have failed on the node, or have passed its trial.
func (p *planner) recordResult(s *Step) {
	switch {
	case s.State == StateFailed && s.Next.Invalid != "":
		// An invalid ConfigMap need not block other nodes: each node that uses it fails by itself.
	case s.State == StateFailed:
		suspects := s.Progress.Unapplied
		if s.Progress.Failure == "" && s.PodFailure != "" {
			suspects = s.Next.Parts[:1] // the pod template
		}
		for _, part := range suspects {
			p.failedOn[part] = cmp.Or(p.failedOn[part], s.Name)
		}
	case s.Progress.Tried:
		for _, part := range s.Progress.Unapplied {
			p.passedOn[part]++
		}
	}
}

// countOrRevoke counts the node as busy if it is, and sets its permit back to Proposed if it may not continue.
func (p *planner) countOrRevoke(s *Step) {
	switch {
	// An unproven change may be why the node stopped reporting, so the node stays busy and blocks the others.
	case s.State == StateAway && s.Next.Stage == Permitted && p.passes(s) == 0:
		p.busy = append(p.busy, s.Name+", which stopped reporting in the change's first trial")
		p.alone = true
	case s.State == StateAway, s.State == StateFailed:
		s.Next.Stage = Proposed
	case s.State == StateDraining && (p.blockedBy(s) != "" || s.DrainBlocker != "" || !s.Drain.Drains(s.Progress.NeedsDrain)):
		s.Next.Stage, s.State = Proposed, StateWaiting
	// A node that has failed stays busy while it checks the next change, so that it is the first to try that.
	case s.Busy(), s.State == StateChecking && (s.Progress.FailedBefore || s.Progress.WentBack):
		p.markBusy(s)
	}
}

func (p *planner) markBusy(s *Step) {
	p.busy = append(p.busy, s.Name)
	p.alone = p.alone || p.passes(s) == 0
	if s.leavesService() {
		p.draining = s.Name
	}
	if s.ControlPlane {
		p.controlPlane = s.Name
	}
}

// leavesService reports whether the node is drained for its change.
func (s Step) leavesService() bool { return s.CanDrain && s.Drain.Drains(s.Progress.NeedsDrain) }

// passes returns on how many nodes each part that the node has yet to apply has passed a trial, at the least.
func (p *planner) passes(s *Step) int {
	var counts []int
	for _, part := range s.Progress.Unapplied {
		counts = append(counts, p.passedOn[part])
	}
	if len(counts) == 0 {
		return 0
	}
	return slices.Min(counts)
}

// waitsBehind returns the busy node after which it is this node's turn, or "". As many nodes may change at once as have passed,
// and one more, up to the surge: so each wave is twice the last. Drains, and control-plane nodes, go one at a time.
func (p *planner) waitsBehind(s *Step) string {
	switch {
	case p.alone || len(p.busy) >= min(p.passes(s)+1, s.Surge):
		return p.busy[0]
	case s.leavesService() && p.draining != "":
		return p.draining
	case s.ControlPlane:
		return p.controlPlane
	}
	return ""
}

// blockedBy returns what the node must wait for, if anything: valid settings, the end of a pause, or a fix for a failed change.
func (p *planner) blockedBy(s *Step) string {
	switch {
	case p.Settings.Problem != "":
		return "a mistake to be fixed: " + p.Settings.Problem
	case p.Settings.Paused:
		return "the rollout to be resumed"
	}
	for _, part := range s.Progress.Unapplied {
		if node, failed := p.failedOn[part]; failed {
			return "the change to be fixed or retried: it has failed on " + node
		}
	}
	return ""
}

// startIfAllowed moves a waiting node to Draining or Trying, or else sets the reason why not.
func (p *planner) startIfAllowed(s *Step) {
	for _, other := range p.failedEarlier {
		if last := other.Progress.LastFailure; other.Name != s.Name && last.blocks(s.Next.Parts, s.Progress.Unapplied) {
			s.State, s.Why = StateFailed, "this change has failed on "+other.Name+" before: "+last.Failure
			return
		}
	}
	if s.Why = p.blockedBy(s); s.Why != "" {
		return
	}
	drains := s.Drain.Drains(s.Progress.NeedsDrain)
	// This comes before CanDrain, since the node that is out may be the only other one that takes pods.
	if drains && s.DrainBlocker != "" {
		s.Why = s.DrainBlocker
		return
	}
	if other := p.waitsBehind(s); other != "" {
		s.Why = "its turn, after " + other
		return
	}
	p.markBusy(s)
	s.Next.Stage, s.State = Permitted, StateTrying
	if s.leavesService() {
		s.Next.Stage, s.State = Draining, StateDraining
	}
}
