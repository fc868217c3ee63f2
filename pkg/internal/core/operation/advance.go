package operation

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
)

// Active returns the one Operation that may run, or nil: the one that has started, or else the oldest unfinished one.
func Active(all []*v1alpha1.Operation) *v1alpha1.Operation {
	waiting := slices.DeleteFunc(slices.Clone(all), func(op *v1alpha1.Operation) bool { return op.Spec.DryRun || op.Status.Phase.Ended() })
	if len(waiting) == 0 {
		return nil
	}
	slices.SortStableFunc(waiting, func(a, b *v1alpha1.Operation) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	started := slices.IndexFunc(waiting, func(op *v1alpha1.Operation) bool { return len(op.Status.Steps) > 0 })
	return waiting[max(0, started)]
}

// Advance returns a planned Operation's next status. It applies the user's controls (skip, retry, abort, pause), and starts the
// next step if they allow that. If the resulting phase is Running, the caller runs the current step.
func Advance(controls v1alpha1.Controls, s v1alpha1.Status, now time.Time) v1alpha1.Status {
	if s.Phase.Ended() {
		return s
	}
	s.Steps = slices.Clone(s.Steps)
	retry := controls.Retry > s.Retry
	s.Retry = controls.Retry
	i := s.CurrentStep()
	for ; i < len(s.Steps) && slices.Contains(controls.Skip, i+1) && !controls.Abort; i = s.CurrentStep() {
		s.Steps[i].State, s.Steps[i].FinishedAt = v1alpha1.StateSkipped, metav1.NewTime(now)
	}
	if i == len(s.Steps) {
		return s.WithPhase(v1alpha1.Succeeded, s.SuccessMessage(), now)
	}
	step := &s.Steps[i]
	if step.State == v1alpha1.StateFailed && retry {
		step.State, step.Message, step.FinishedAt = v1alpha1.StatePending, "", metav1.Time{}
		step.Attempt++
	}
	title := fmt.Sprintf("step %d, %s", i+1, step.Name)
	switch limit := ptr.Deref(controls.StopAfter, -1); {
	case controls.Abort:
		if step.State == v1alpha1.StateRunning {
			step.State, step.Message, step.FinishedAt = v1alpha1.StateFailed, "aborted", metav1.NewTime(now)
		}
		return s.WithPhase(v1alpha1.Aborted, "aborted at "+title, now)
	case step.State == v1alpha1.StateFailed:
		return s.WithPhase(v1alpha1.Failed, title+": "+step.Message, now)
	case step.State == v1alpha1.StatePending && (ptr.Deref(controls.Paused, false) || limit >= 0 && i >= limit):
		return s.WithPhase(v1alpha1.Paused, "before "+title, now)
	case step.State == v1alpha1.StatePending:
		step.State, step.StartedAt = v1alpha1.StateRunning, metav1.NewTime(now)
	}
	return s.WithPhase(v1alpha1.Running, step.Name, now)
}
