package v1alpha1

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// WriteText prints the Operation's changes, and each step with its drains and its nodes' messages.
func (o *Operation) WriteText(out io.Writer) error {
	s := o.Status
	text := fmt.Sprintf("Operation %s: %s\n", o.Name, strings.TrimPrefix(s.Task+": "+string(cmp.Or(s.Phase, Queued)), ": "))
	if len(s.Changes) > 0 {
		text += "\nChanges:\n  " + strings.Join(s.Changes, "\n  ") + "\n"
	}
	if len(s.Warnings) > 0 {
		text += "\nWarnings:\n  " + strings.Join(s.Warnings, "\n  ") + "\n"
	}
	if len(s.Steps) == 0 && s.Phase.Ended() && s.Phase != Refused {
		text += "\nThere is nothing to do.\n"
	} else if len(s.Steps) > 0 {
		text += "\nSteps:\n"
	}
	for i, step := range s.Steps {
		text += fmt.Sprintf("  %2d  %-7s  %s\n", i+1, step.State, step.Name)
		if step.Irreversible {
			text += fmt.Sprintf("%15s! once this step has begun, there is no way back but a restore\n", "")
		}
		for _, plan := range step.Drains {
			for _, line := range plan.Lines() {
				text += fmt.Sprintf("%15s%s\n", "", line)
			}
		}
		if step.State == StateRunning && len(step.Drains) > 0 && step.Message != "" {
			text += fmt.Sprintf("%15snow: %s\n", "", strings.ReplaceAll(step.Message, "\n", fmt.Sprintf("\n%20s", "")))
		}
		for _, n := range step.Nodes {
			if n.Message != "" {
				text += fmt.Sprintf("%15s%s: %s\n", "", n.Name, ui.FirstLine(n.Message))
			}
		}
	}
	_, err := io.WriteString(out, text)
	return err
}

// Listing is what `bootlet operation list` prints.
type Listing struct {
	Items []*Operation `json:"items"`
}

// WriteText prints a table with one line for each Operation.
func (l Listing) WriteText(out io.Writer) error {
	table := ui.NewTable(out)
	table.Row("NAME", "TASK", "PHASE", "STEPS", "MESSAGE")
	for _, op := range l.Items {
		s := op.Status
		table.Row(op.Name, s.Task, string(cmp.Or(s.Phase, Queued)), s.Progress, ui.FirstLine(s.Message))
	}
	return table.Flush()
}
