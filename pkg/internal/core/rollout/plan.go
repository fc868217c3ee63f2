package rollout

import (
	"cmp"
	"slices"

	"github.com/bootlet/bootlet/pkg/internal/api/drain"
)

// State is where a node stands.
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

// Step is a node's place in the Plan.
type Step struct {
	Node
	// Next is the Order that its pod should carry now.
	Next  Order
	State State
	// Why is what it waits for, or how it failed.
	Why string
	// Drain is the rule for the change that it is to make.
	Drain drain.Rule
}

// Busy reports whether the node is being drained or on trial.
func (s Step) Busy() bool { return s.State == StateDraining || s.State == StateTrying }

// Plan gives each node's next Order, in the order in which nodes have their turn.
// It keeps nothing between calls, so a new controller carries on where the last one ended.
func Plan(c Cluster) []Step {
	p := planner{Cluster: c, failed: map[string]string{}, proven: map[string]bool{}}
	steps := make([]Step, len(c.Nodes))
	for i, node := range c.Nodes {
		steps[i] = p.assess(node)
		// While the failure itself stands, it holds the others back.
		if memory := node.Progress.Memory; memory.Parts != nil && memory.Retry == c.Settings.Retry && steps[i].Progress.Failure == "" {
			p.remembering = append(p.remembering, node)
		}
	}
	// Workers go first, and before them a node that has failed: one that is tried again keeps the harm to itself.
	slices.SortFunc(steps, func(a, b Step) int {
		failedFirst := falseFirst(!a.Progress.FailedBefore, !b.Progress.FailedBefore)
		return cmp.Or(failedFirst, falseFirst(a.ControlPlane, b.ControlPlane), cmp.Compare(a.Name, b.Name))
	})
	for i := range steps {
		p.note(&steps[i])
	}
	for i := range steps {
		p.holdBack(&steps[i])
	}
	for i := range steps {
		if steps[i].State == StateWaiting {
			p.admit(&steps[i])
		}
	}
	return steps
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}

type planner struct {
	Cluster
	// failed names, for each part, a node on which it has failed. proven holds those that have passed a trial.
	failed map[string]string
	proven map[string]bool
	// remembering are the nodes that have moved on from a failure, which has not been retried.
	remembering []Node
	// busy are the nodes that hold a turn.
	busy []string
	// alone says that one of them shares with no other.
	alone bool
}

// assess looks at one node by itself.
func (p *planner) assess(node Node) Step {
	s := Step{Node: node, Next: node.Order}
	if node.Order.Change != node.Wanted.Change {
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

// note learns what the node has shown of each part.
func (p *planner) note(s *Step) {
	switch {
	case s.State == StateFailed && s.Next.Invalid != "":
		// An invalid ConfigMap need not block other nodes: each node that uses it fails by itself.
	case s.State == StateFailed:
		suspects := s.Progress.Fresh
		if s.Progress.Failure == "" && s.PodFailure != "" {
			suspects = s.Next.Parts[:1] // the pod template
		}
		for _, part := range suspects {
			p.failed[part] = cmp.Or(p.failed[part], s.Name)
		}
	case s.Progress.Tried:
		for _, part := range s.Progress.Fresh {
			p.proven[part] = true
		}
	}
}

// holdBack counts the turns that are taken, and takes back those that may no longer be used.
func (p *planner) holdBack(s *Step) {
	switch {
	// A change that nothing has proven may be what silenced the node, so that node keeps the turn.
	case s.State == StateAway && s.Next.Stage == Permitted && !p.isProven(s):
		p.busy = append(p.busy, s.Name+", which went silent in the change's first trial")
		p.alone = true
	case s.State == StateAway, s.State == StateFailed:
		s.Next.Stage = Proposed
	case s.State == StateDraining && (p.hindrance(s) != "" || s.DrainBlocker != "" || !s.Drain.Drains(s.Progress.NeedsDrain)):
		s.Next.Stage, s.State = Proposed, StateWaiting
	// A node that has failed keeps the turn while it checks the next change.
	case s.Busy(), s.State == StateChecking && s.Progress.FailedBefore:
		p.markBusy(s)
	}
}

func (p *planner) markBusy(s *Step) {
	p.busy = append(p.busy, s.Name)
	p.alone = p.alone || !p.shares(s)
}

func (p *planner) shares(s *Step) bool { return p.isProven(s) && len(Sources(s.Progress.Fresh)) == 0 }

func (p *planner) isProven(s *Step) bool {
	return len(s.Progress.Fresh) > 0 && !slices.ContainsFunc(s.Progress.Fresh, func(part string) bool { return !p.proven[part] })
}

func (p *planner) hindrance(s *Step) string {
	switch {
	case p.Settings.Problem != "":
		return "a mistake to be mended: " + p.Settings.Problem
	case p.Settings.Paused:
		return "the rollout to be resumed"
	}
	for _, part := range s.Progress.Fresh {
		if node, failed := p.failed[part]; failed {
			return "the change to be mended or retried: it has failed on " + node
		}
	}
	return ""
}

// admit gives a waiting node its turn, if it may have one. Config changes, and a change's first trial, run alone.
func (p *planner) admit(s *Step) {
	for _, other := range p.remembering {
		if memory := other.Progress.Memory; other.Name != s.Name && memory.bars(s.Next.Parts, s.Progress.Fresh) {
			s.State, s.Why = StateFailed, "this change has failed on "+other.Name+" before: "+memory.Failure
			return
		}
	}
	maxBusy := 1
	if p.shares(s) && !p.alone {
		maxBusy = s.Surge
	}
	if s.Why = p.hindrance(s); s.Why != "" {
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
