package operation

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// The conditions.
const (
	conditionComplete    = "Complete"
	conditionProgressing = "Progressing"
	conditionFailed      = "Failed"
)

const maxMessage = 2000

// Current is the index of the first step that is not over, or the number of steps.
func (s Status) Current() int {
	if i := slices.IndexFunc(s.Steps, func(step Step) bool { return step.State != StateDone && step.State != StateSkipped }); i >= 0 {
		return i
	}
	return len(s.Steps)
}

// Turn picks the one Operation that may run: the one that has begun, or else the oldest.
func Turn(all []*Operation) *Operation {
	waiting := slices.DeleteFunc(slices.Clone(all), func(op *Operation) bool { return op.Spec.DryRun || op.Status.Phase.Ended() })
	if len(waiting) == 0 {
		return nil
	}
	return slices.MinFunc(waiting, func(a, b *Operation) int {
		return cmp.Or(cmp.Compare(min(1, len(b.Status.Steps)), min(1, len(a.Status.Steps))),
			a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
}

// Advance moves a planned Operation on as its controls allow. While its phase is Running, its current step is to run.
func Advance(controls Controls, s Status, now time.Time) Status {
	if s.Phase.Ended() {
		return s
	}
	s.Steps = slices.Clone(s.Steps)
	retry := controls.Retry > s.Retry
	s.Retry = controls.Retry
	i := s.Current()
	for ; i < len(s.Steps) && slices.Contains(controls.Skip, i+1) && !controls.Abort; i = s.Current() {
		s.Steps[i].State, s.Steps[i].FinishedAt = StateSkipped, metav1.NewTime(now)
	}
	if i == len(s.Steps) {
		return s.In(Succeeded, s.leftOut(), now)
	}
	step := &s.Steps[i]
	if step.State == StateFailed && retry {
		step.State, step.Message, step.Attempt, step.FinishedAt = StatePending, "", step.Attempt+1, metav1.Time{}
	}
	title := fmt.Sprintf("step %d, %s", i+1, step.Name)
	switch limit := ptr.Deref(controls.StopAfter, -1); {
	case controls.Abort:
		if step.State == StateRunning {
			step.State, step.Message, step.FinishedAt = StateFailed, "aborted", metav1.NewTime(now)
		}
		return s.In(Aborted, "aborted at "+title, now)
	case step.State == StateFailed:
		return s.In(Failed, title+": "+step.Message, now)
	case step.State == StatePending && (ptr.Deref(controls.Paused, false) || limit >= 0 && i >= limit):
		return s.In(Paused, "before "+title, now)
	case step.State == StatePending:
		step.State, step.StartedAt = StateRunning, metav1.NewTime(now)
	}
	return s.In(Running, step.Name, now)
}

// In is the status in that phase, with the conditions that follow from it.
func (s Status) In(phase Phase, message string, now time.Time) Status {
	s.Phase, s.Message, s.Conditions = phase, Brief(message), slices.Clone(s.Conditions)
	s.Progress = fmt.Sprintf("%d/%d", s.Current(), len(s.Steps))
	set := func(kind string, holds bool) {
		condition := metav1.Condition{Type: kind, Status: metav1.ConditionFalse, Reason: string(phase), LastTransitionTime: metav1.NewTime(now)}
		if holds {
			condition.Status, condition.Message = metav1.ConditionTrue, s.Message
		}
		meta.SetStatusCondition(&s.Conditions, condition)
	}
	set(conditionComplete, phase == Succeeded || phase == Planned)
	set(conditionProgressing, phase == Running)
	set(conditionFailed, phase == Failed || phase == Refused || phase == Aborted)
	return s
}

// Brief bounds a message, which may be a node's, and keeps it from steering a terminal.
func Brief(message string) string {
	return ui.SafeLines(fmt.Sprintf("%.*s", maxMessage, message))
}

// leftOut is the last word on a success.
func (s Status) leftOut() string {
	var steps, nodes []string
	for i, step := range s.Steps {
		if step.State == StateSkipped {
			steps = append(steps, strconv.Itoa(i+1))
		}
		for _, n := range step.Nodes {
			// A later step may have caught it up.
			if nodes = slices.DeleteFunc(nodes, func(name string) bool { return name == n.Name }); n.State == StateSkipped {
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
