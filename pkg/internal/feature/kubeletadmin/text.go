package kubeletadmin

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// joinFirstFew joins the first few items, and says how many more there are.
func joinFirstFew(items []string, separator string) string {
	return strings.Join(ui.LimitLines(items), separator)
}

func countNodes(count int) string {
	if count == 1 {
		return "1 node"
	}
	return fmt.Sprintf("%d nodes", count)
}

// writeTable prints rows, and notes below them.
func writeTable(out io.Writer, rows [][]string, notes []string) error {
	table := ui.NewTable(out)
	for _, row := range rows {
		for i := range row {
			row[i] = cmp.Or(ui.SafeLine(row[i]), "-")
		}
		table.Row(row...)
	}
	for _, note := range notes {
		table.Row("! " + ui.SafeLine(note))
	}
	return table.Flush()
}
