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
	p := planner{Cluster: c, failedOn: map[string]string{}, proven: map[string]bool{}}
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
	// proven holds the parts that have passed a trial on some node.
	proven map[string]bool
	// failedEarlier are the nodes that now have another change, but whose last failure has not been retried.
	failedEarlier []Node
	// busy are the nodes that count against the limit on concurrent changes.
	busy []string
	// alone says that one of the busy nodes must be the only one.
	alone bool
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
			p.proven[part] = true
		}
	}
}

// countOrRevoke counts the node as busy if it is, and sets its permit back to Proposed if it may not continue.
func (p *planner) countOrRevoke(s *Step) {
	switch {
	// An unproven change may be why the node stopped reporting, so the node stays busy and blocks the others.
	case s.State == StateAway && s.Next.Stage == Permitted && !p.isProven(s):
		p.busy = append(p.busy, s.Name+", which stopped reporting in the change's first trial")
		p.alone = true
	case s.State == StateAway, s.State == StateFailed:
		s.Next.Stage = Proposed
	case s.State == StateDraining && (p.blockedBy(s) != "" || s.DrainBlocker != "" || !s.Drain.Drains(s.Progress.NeedsDrain)):
		s.Next.Stage, s.State = Proposed, StateWaiting
	// A node that has failed stays busy while it checks the next change, so that it is the first to try that.
	case s.Busy(), s.State == StateChecking && s.Progress.FailedBefore:
		p.markBusy(s)
	}
}

func (p *planner) markBusy(s *Step) {
	p.busy = append(p.busy, s.Name)
	p.alone = p.alone || !p.mayRunConcurrently(s)
}

// mayRunConcurrently reports whether the node may change at the same time as others: its change is proven, and changes no ConfigMap.
func (p *planner) mayRunConcurrently(s *Step) bool {
	return p.isProven(s) && len(ConfigMapNames(s.Progress.Unapplied)) == 0
}

// isProven reports whether each part that the node has yet to apply has passed a trial on some node.
func (p *planner) isProven(s *Step) bool {
	return len(s.Progress.Unapplied) > 0 && !slices.ContainsFunc(s.Progress.Unapplied, func(part string) bool { return !p.proven[part] })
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

// startIfAllowed moves a waiting node to Draining or Trying, or else sets the reason why not. A config change, and the first trial of
// any change, run on one node at a time.
func (p *planner) startIfAllowed(s *Step) {
	for _, other := range p.failedEarlier {
		if last := other.Progress.LastFailure; other.Name != s.Name && last.blocks(s.Next.Parts, s.Progress.Unapplied) {
			s.State, s.Why = StateFailed, "this change has failed on "+other.Name+" before: "+last.Failure
			return
		}
	}
	maxBusy := 1
	if p.mayRunConcurrently(s) && !p.alone {
		maxBusy = s.Surge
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
	if len(p.busy) >= maxBusy {
		s.Why = "its turn, after " + p.busy[0]
		return
	}
	p.markBusy(s)
	s.Next.Stage, s.State = Permitted, StateTrying
	if drains && s.CanDrain {
		s.Next.Stage, s.State = Draining, StateDraining
	}
}
