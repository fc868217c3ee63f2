package cli

import "github.com/spf13/cobra"

// hostCommands act on the machine that they run on.
func hostCommands() []*cobra.Command {
	return []*cobra.Command{newUp(), newPreflight(), newStart(), newJoin(), newRecover(), newReset(), newAdopt(), newEject(), newInternal()}
}
