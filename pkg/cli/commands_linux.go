package cli

import (
	"github.com/spf13/cobra"
)

// hostCommands returns the commands that act on the local machine, and so need Linux.
func hostCommands() []*cobra.Command {
	return []*cobra.Command{newUp(), newPreflight(), newStart(), newJoin(), newRecover(), newReset(), newAdopt(), newEject(), newInternal()}
}
