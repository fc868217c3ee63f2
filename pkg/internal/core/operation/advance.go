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

// HaltedByRecovery is the message of a step that was running when the cluster was recovered.
const HaltedByRecovery = "a recovery has interrupted it"

// Active returns the one Operation that may run, or nil: the one that has started, or else the oldest unfinished one.
// A rollback goes before the others that wait, since those would change what it returns to.
func Active(all []*v1alpha1.Operation) *v1alpha1.Operation {
	waiting := slices.DeleteFunc(slices.Clone(all), func(op *v1alpha1.Operation) bool { return op.Spec.DryRun || op.Status.Phase.Ended() })
	if len(waiting) == 0 {
		return nil
	}
	slices.SortStableFunc(waiting, func(a, b *v1alpha1.Operation) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	started := slices.IndexFunc(waiting, func(op *v1alpha1.Operation) bool { return len(op.Status.Steps) > 0 })
	if started >= 0 {
		return waiting[started]
	}
	return waiting[max(0, slices.IndexFunc(waiting, func(op *v1alpha1.Operation) bool { return op.Spec.Rollback != nil }))]
}

// ToTakeBack returns the name of the Operation that a rollback means if it names none, or "". That is the one which the active
// rollback takes back, or else the newest upgrade that has begun. all is sorted oldest first.
func ToTakeBack(all []*v1alpha1.Operation) string {
	if active := Active(all); active != nil && active.Spec.Rollback != nil {
		return active.Spec.Rollback.Operation
	}
	return newestBegun(all, func(job v1alpha1.Job) bool { return job.Upgrade != nil || job.Bootlet != nil })
}

// LastUpgrade returns the name of the newest upgrade or change of settings that has begun, or "". all is sorted oldest first.
func LastUpgrade(all []*v1alpha1.Operation) string {
	return newestBegun(all, func(job v1alpha1.Job) bool { return job.Upgrade != nil })
}

// newestBegun returns the name of the last Operation that has begun and whose Job matches, or "".
func newestBegun(all []*v1alpha1.Operation, matches func(v1alpha1.Job) bool) string {
	for _, op := range slices.Backward(all) {
		if matches(op.Spec.Job) && !op.Spec.DryRun && len(op.Status.Steps) > 0 {
			return op.Name
		}
	}
	return ""
}

// Advance returns a planned Operation's next status. It applies the user's controls (skip, retry, abort, pause, hold), and starts the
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
	case step.State == v1alpha1.StatePending && step.Irreversible && ptr.Deref(controls.Hold, false):
		return s.WithPhase(v1alpha1.Paused, "before "+title, now)
	case step.State == v1alpha1.StatePending:
		step.State, step.StartedAt = v1alpha1.StateRunning, metav1.NewTime(now)
	}
	return s.WithPhase(v1alpha1.Running, step.Name, now)
}

// TakeBack returns the status of an Operation that a rollback ends. why may be empty.
func TakeBack(s v1alpha1.Status, rollback, why string, now time.Time) v1alpha1.Status {
	s.Steps, s.TakenBackBy = slices.Clone(s.Steps), rollback
	if i := s.CurrentStep(); i < len(s.Steps) && s.Steps[i].State == v1alpha1.StateRunning {
		s.Steps[i].State, s.Steps[i].Message, s.Steps[i].FinishedAt = v1alpha1.StateFailed, "aborted", metav1.NewTime(now)
	}
	message := "taken back by Operation " + rollback
	if why != "" {
		message += ", because " + why
	}
	return s.WithPhase(v1alpha1.Aborted, message, now)
}

// HasFailedInFirstHalf reports whether an upgrade has failed at a step in which a new component emulates the old minor.
// A step that a recovery has halted does not count: what follows a recovery is the user's choice.
func HasFailedInFirstHalf(s v1alpha1.Status) bool {
	i := s.CurrentStep()
	return s.Phase == v1alpha1.Failed && s.Steps[i].Emulates != "" && s.Steps[i].Message != HaltedByRecovery
}

// IsBetweenHalves reports whether an upgrade is paused after its first half.
func IsBetweenHalves(s v1alpha1.Status) bool {
	i := s.CurrentStep()
	return s.IsHeld() && i > 0 && s.Steps[i-1].Emulates != ""
}
