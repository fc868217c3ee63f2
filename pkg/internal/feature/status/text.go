package status

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/bootlet/bootlet/pkg/internal/api/checks"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// WriteText prints the tables and the warnings. It leaves out the problems, which the command prints as its error.
func (c Cluster) WriteText(out io.Writer) error {
	table := ui.NewTable(out)
	row := func(cells ...string) {
		for i := range cells {
			cells[i] = cmp.Or(cells[i], "-")
		}
		table.Row(cells...)
	}
	row("COMPONENT", "HEALTHY", "STATE")
	for _, component := range c.ControlPlane {
		row(component.Name, yesNo(component.Healthy), component.Message)
	}
	if len(c.Nodes) > 0 {
		row()
		row("NODE", "READY", "SEAT", "VERSION", "FALLBACK", "FALLBACKS")
		for _, n := range c.Nodes {
			k := n.Kubelet
			row(n.Name, n.Ready, seatOf(k), k.Version, k.FallbackVersion, fmt.Sprint(k.Fallbacks))
		}
		row()
		row("NODE", "CHECKPOINT", "REVISION", "PREVIOUS", "STATE")
		for _, n := range c.Nodes {
			for _, checkpoint := range n.Checkpoints {
				row(n.Name, checkpoint.Name, checkpoint.Revision, checkpoint.Previous, checkpointState(checkpoint))
			}
		}
	}
	if slices.ContainsFunc(c.Nodes, func(n Node) bool { return len(n.Checks) > 0 }) {
		row()
		row("NODE", "CHECKS")
		for _, n := range c.Nodes {
			row(n.Name, describeChecks(n.Checks))
		}
	}
	if slices.ContainsFunc(c.Nodes, func(n Node) bool { return n.Backups != nil }) {
		row()
		row("NODE", "LAST BACKUP", "DIRECTORY")
		for _, n := range c.Nodes {
			if n.Backups != nil {
				row(n.Name, lastBackupAge(*n.Backups, c.now), n.Backups.Directory)
			}
			if n.Backups != nil && n.Backups.Uploads != nil {
				row(n.Name, lastBackupAge(report.Backups{Last: n.Backups.Uploads.Last}, c.now), n.Backups.Uploads.URL)
			}
		}
	}
	if len(c.Warnings) > 0 {
		row()
	}
	for _, warning := range c.Warnings {
		row("warning: " + warning)
	}
	return table.Flush()
}

func seatOf(k report.Kubelet) string {
	if k.Seat == report.ByPod {
		return "pod/" + k.Pod
	}
	return k.Seat
}

func yesNo(holds bool) string {
	if holds {
		return "yes"
	}
	return "no"
}

// describeChecks counts the checks that pass, and names the others.
func describeChecks(results checks.Results) string {
	if len(results) == 0 {
		return ""
	}
	text := fmt.Sprintf("%d of %d OK", len(results.With(checks.OK)), len(results))
	for _, state := range []checks.State{checks.Failing, checks.Warning, checks.Unknown} {
		if others := results.With(state); len(others) > 0 {
			text += fmt.Sprintf("; %s: %s", state, checks.Join(others.Names()))
		}
	}
	return ui.SafeLine(text)
}
