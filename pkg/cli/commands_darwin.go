package cli

import (
	"github.com/spf13/cobra"

	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// hostCommands returns placeholders for the commands that act on the local machine. Each fails, and says that it needs Linux.
func hostCommands() (commands []*cobra.Command) {
	for _, name := range []string{"up", "preflight", "start", "join", "recover", "reset", "adopt", "eject"} {
		commands = append(commands, &cobra.Command{
			Use: name, Short: "Only on a Linux host", DisableFlagParsing: true,
			RunE: func(cmd *cobra.Command, _ []string) error {
				return hint.Errorf("%s acts on the machine that it runs on, and a node runs Linux", cmd.CommandPath()).
					Fix("run it there, with the build for Linux")
			},
		})
	}
	return commands
}
