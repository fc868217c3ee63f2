package v1alpha1

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// The conditions.
const (
	ConditionComplete    = "Complete"
	ConditionProgressing = "Progressing"
	ConditionFailed      = "Failed"
)

// MaxMessage is the most characters of a message in a status.
const MaxMessage = 2000

// CurrentStep returns the index of the first step that is neither done nor skipped, or the number of steps.
func (s Status) CurrentStep() int {
	if i := slices.IndexFunc(s.Steps, func(step Step) bool { return step.State != StateDone && step.State != StateSkipped }); i >= 0 {
		return i
	}
	return len(s.Steps)
}

// WithPhase returns a copy of the status with that phase and message, and with Progress and Conditions updated to match.
func (s Status) WithPhase(phase Phase, message string, now time.Time) Status {
	s.Phase, s.Message = phase, SafeMessage(message)
	s.Conditions = slices.Clone(s.Conditions)
	s.Progress = fmt.Sprintf("%d/%d", s.CurrentStep(), len(s.Steps))
	set := func(kind string, holds bool) {
		condition := metav1.Condition{Type: kind, Status: metav1.ConditionFalse, Reason: string(phase), LastTransitionTime: metav1.NewTime(now)}
		if holds {
			condition.Status, condition.Message = metav1.ConditionTrue, s.Message
		}
		meta.SetStatusCondition(&s.Conditions, condition)
	}
	set(ConditionComplete, phase == Succeeded || phase == Planned)
	set(ConditionProgressing, phase == Running)
	set(ConditionFailed, phase == Failed || phase == Refused || phase == Aborted)
	return s
}

// SafeMessage cuts a message to MaxMessage and removes control characters, since it may come from a node.
func SafeMessage(message string) string {
	return ui.SafeLines(fmt.Sprintf("%.*s", MaxMessage, message))
}

// SuccessMessage returns the final message of an Operation that has succeeded. It names the skipped steps and nodes.
func (s Status) SuccessMessage() string {
	var steps, nodes []string
	for i, step := range s.Steps {
		if step.State == StateSkipped {
			steps = append(steps, strconv.Itoa(i+1))
		}
		for _, n := range step.Nodes {
			if n.State == StatePending { // the step has been put off for this node
				continue
			}
			// Only a node's last step counts: it may have caught up after an earlier one was skipped.
			nodes = slices.DeleteFunc(nodes, func(name string) bool { return name == n.Name })
			if n.State == StateSkipped {
				nodes = append(nodes, n.Name)
			}
		}
	}
	message := "done"
	if len(steps) > 0 {
		message += "; skipped steps: " + strings.Join(steps, ", ")
	}
	if len(nodes) > 0 {
		message += "; away, and left out: " + strings.Join(nodes, ", ")
	}
	return message
}

// Err returns an error if the Operation has failed, was refused or was aborted.
func (o *Operation) Err() error {
	switch o.Status.Phase {
	case Failed:
		return hint.Errorf("the Operation %s has stopped at %s", o.Name, o.Status.Message).
			Fix("continue with 'bootlet operation retry' or 'skip', %s", o.waysToEnd())
	case Refused:
		return errors.New(o.Status.Message)
	case Aborted:
		return fmt.Errorf("the Operation %s was %s", o.Name, o.Status.Message)
	}
	return nil
}

func (o *Operation) waysToEnd() string {
	if o.Spec.Bootlet != nil || o.Spec.Upgrade != nil && !o.Status.IsPastReturn() {
		return "take it back with 'rollback', or end it with 'abort'"
	}
	return "or end it with 'bootlet operation abort'"
}

// IsPastReturn reports whether a step has begun from which there is no way back.
func (s Status) IsPastReturn() bool {
	return slices.ContainsFunc(s.Steps, func(step Step) bool { return step.Irreversible && step.State != StatePending })
}

// IsHeld reports whether the Operation is paused before a step from which there is no way back.
func (s Status) IsHeld() bool {
	i := s.CurrentStep()
	return s.Phase == Paused && i < len(s.Steps) && s.Steps[i].Irreversible
}

// DrainedNodes lists the nodes that the steps drain, each once.
func (s Status) DrainedNodes() (nodes []string) {
	for _, step := range s.Steps {
		for _, plan := range step.Drains {
			nodes = append(nodes, plan.Node)
		}
	}
	slices.Sort(nodes)
	return slices.Compact(nodes)
}
