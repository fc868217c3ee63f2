//go:build linux

package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestReference(t *testing.T) {
	var index, pages strings.Builder
	root := newRoot(io.Discard)
	for _, group := range root.Groups() {
		task := group.ID
		for _, cmd := range root.Commands() {
			if cmd.GroupID == group.ID {
				fmt.Fprintf(&index, "| %s | [`%s`](#bootlet-%[2]s) | %[3]s |\n", task, cmd.Name(), cmd.Short)
				task = ""
			}
		}
	}
	walk(root, nil, func(cmd *cobra.Command, path []string) {
		if len(path) == 0 || slices.Contains(path, "internal") || len(path) > 1 && path[0] == "completion" {
			return
		}
		help := []string{strings.TrimSuffix(cmd.UseLine(), " [flags]"), strings.TrimRight(cmp.Or(cmd.Long, cmd.Short), "\n")}
		if cmd.HasExample() {
			help = append(help, "Examples:\n"+cmd.Example)
		}
		if flags := cmd.LocalFlags().FlagUsagesWrapped(120); flags != "" {
			help = append(help, "Flags:\n"+strings.TrimRight(flags, "\n"))
		}
		fmt.Fprintf(&pages, "\n%s %s\n\n```\n%s\n```\n", strings.Repeat("#", 1+len(path)), cmd.CommandPath(), strings.Join(help, "\n\n"))
	})
	const head = "# Commands\n\n" +
		"Generated from the code by `make docs`. Every command takes `-v` for details, and exits 0 when done, 1 when it\n" +
		"failed and 2 for wrong usage.\n\n| Task | Command | Does |\n|---|---|---|\n"
	testutil.Golden(t, "../../docs/cli.md", head+index.String()+pages.String())
}
