package cli

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/bootlet/bootlet/pkg/internal/api/drain"
)

// addAllowFlags is for every command that may drain a node.
func addAllowFlags(cmd *cobra.Command, allow *drain.Allow) {
	cmd.Flags().BoolVar(&allow.DeleteEmptyDirData, "delete-emptydir-data", false, "let a drain evict pods with emptyDir volumes, whose data is lost")
	cmd.Flags().BoolVar(&allow.DeleteBarePods, "delete-bare-pods", false, "let a drain evict pods with no controller, which nothing replaces")
}

func drainModes() []string {
	return []string{drain.Auto, drain.Always, drain.Never}
}

func addDrainFlag(cmd *cobra.Command, when *string, byDefault string) {
	cmd.Flags().StringVar(when, "drain", "", "when nodes are drained: auto, always or never (default: "+byDefault+")")
	_ = cmd.RegisterFlagCompletionFunc("drain", cobra.FixedCompletions(drainModes(), cobra.ShellCompDirectiveNoFileComp))
}

func checkDrainFlag(cmd *cobra.Command, when string) error {
	if cmd.Flags().Changed("drain") && !slices.Contains(drainModes(), when) {
		return errors.New("--drain: use auto, always or never")
	}
	return nil
}
