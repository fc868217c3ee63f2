package kubeletadmin

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// some names the first few.
func some(items []string, separator string) string {
	const most = 10
	if len(items) > most {
		return fmt.Sprintf("%s%sand %d more", strings.Join(items[:most], separator), separator, len(items)-most)
	}
	return strings.Join(items, separator)
}

func countNodes(count int) string {
	if count == 1 {
		return "1 node"
	}
	return fmt.Sprintf("%d nodes", count)
}

// writeTable prints rows, and notes below them.
func writeTable(out io.Writer, rows [][]string, notes []string) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i := range row {
			row[i] = cmp.Or(ui.SafeLine(row[i]), "-")
		}
		_, _ = fmt.Fprintln(table, strings.Join(row, "\t")) // Flush reports it
	}
	for _, note := range notes {
		_, _ = fmt.Fprintln(table, "!", ui.SafeLine(note))
	}
	return table.Flush()
}
