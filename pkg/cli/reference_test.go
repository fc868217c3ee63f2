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
	walk(newRoot(io.Discard), nil, func(cmd *cobra.Command, path []string) {
		if len(path) == 0 || slices.Contains(path, "internal") || len(path) > 1 && path[0] == "completion" {
			return
		}
		if len(path) == 1 {
			fmt.Fprintf(&index, "| [`%s`](#bootlet-%[1]s) | %s |\n", cmd.Name(), cmd.Short)
		}
		help := []string{strings.TrimSuffix(cmd.UseLine(), " [flags]"), cmp.Or(cmd.Long, cmd.Short), cmd.Example, cmd.LocalFlags().FlagUsagesWrapped(120)}
		for i := range help {
			help[i] = strings.TrimRight(help[i], "\n")
		}
		help = slices.DeleteFunc(help, func(part string) bool { return part == "" })
		fmt.Fprintf(&pages, "\n%s %s\n\n```\n%s\n```\n", strings.Repeat("#", 1+len(path)), cmd.CommandPath(), strings.Join(help, "\n\n"))
	})
	testutil.Golden(t, "../../docs/cli.md", "# Commands\n\nGenerated from the code by `make docs`. Every command takes `-v` for details, and exits 0 when done, 1 when it\n"+
		"failed and 2 for wrong usage.\n\n| Command | Does |\n|---|---|\n"+index.String()+pages.String())
}
