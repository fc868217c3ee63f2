//go:build linux

package cli

import (
	"github.com/spf13/cobra"

	"github.com/bootlet/bootlet/pkg/internal/command/reset"
)

func newReset() *cobra.Command {
	var yes, dryRun bool
	cmd := &cobra.Command{
		Use:   "reset",
		Short: "Remove the cluster from this host",
		Long: "Reset stops this host's kubelet and pods, and removes their state, the cluster's keys and bootlet itself.\n" +
			"It lists what it will remove and asks first. It never deletes through a mount.",
		Example: "  bootlet reset --dry-run\n  bootlet reset --yes",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := requireRoot(cmd); err != nil {
				return err
			}
			plan := reset.Survey(cmd.Context(), thisNode())
			if err := plan.WriteText(cmd.OutOrStdout()); err != nil || dryRun || plan.Blank() {
				return err
			}
			if !yes {
				if err := confirm(cmd, "This cannot be undone. Reset this host?", "the reset"); err != nil {
					return err
				}
			}
			return plan.Run(cmd.Context(), newReporter(cmd))
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "list what would be removed, and change nothing")
	return cmd
}
