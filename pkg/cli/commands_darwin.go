package cli

import (
	"fmt"

	"github.com/spf13/cobra"
)

// hostCommands only say where they belong.
func hostCommands() (commands []*cobra.Command) {
	for _, name := range []string{"up", "preflight", "start", "join", "recover", "reset", "adopt", "eject"} {
		commands = append(commands, &cobra.Command{
			Use: name, Short: "Only on a Linux host", DisableFlagParsing: true,
			RunE: func(cmd *cobra.Command, _ []string) error {
				return fmt.Errorf("%s acts on the machine that it runs on, and a node runs Linux\nrun it there, with the build for Linux", cmd.CommandPath())
			},
		})
	}
	return commands
}
