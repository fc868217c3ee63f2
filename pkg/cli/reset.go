//go:build linux

package cli

import (
	"github.com/spf13/cobra"

	"github.com/bootlet/bootlet/pkg/internal/command/reset"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

func newReset() *cobra.Command {
	var yes, dryRun bool
	cmd := &cobra.Command{
		Use:   "reset",
		Short: "Remove the cluster from this host",
		Long: "Reset stops this host's kubelet and pods, and removes their state, the cluster's keys and bootlet itself.\n" +
			"It lists what will go and asks first. It never deletes through a mount.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := requireRoot(cmd); err != nil {
				return err
			}
			plan := reset.Survey(cmd.Context(), thisNode())
			if err := plan.WriteText(cmd.OutOrStdout()); err != nil || dryRun || plan.Blank() {
				return err
			}
			if !yes {
				if err := confirm(cmd, "Reset this host?", "the reset"); err != nil {
					return err
				}
			}
			return plan.Run(cmd.Context(), ui.NewReporter(cmd.ErrOrStderr()).Verbose(verbose(cmd)))
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "list what would go, and change nothing")
	return cmd
}
