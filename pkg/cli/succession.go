//go:build linux

package cli

import (
	"github.com/spf13/cobra"

	"github.com/bootlet/bootlet/pkg/internal/daemon/selfupgrade"
	"github.com/bootlet/bootlet/pkg/internal/system/host"
)

// successionRoles replace a node's bootlet. One release runs them on another, in both directions.
func successionRoles() []*cobra.Command {
	return []*cobra.Command{
		{
			Use: "try-bootlet FILE ATTEMPT", Short: "Make FILE this node's bootlet if it passes a trial", Args: cobra.ExactArgs(2),
			RunE: func(cmd *cobra.Command, args []string) error {
				return selfupgrade.Try(cmd.Context(), thisNode(), args[0], args[1])
			},
		},
		{
			Use: selfupgrade.SuperviseRole + " FILE ATTEMPT", Short: "Carry out the trial of a bootlet", Args: cobra.ExactArgs(2),
			RunE: func(cmd *cobra.Command, args []string) error {
				return selfupgrade.Supervise(cmd.Context(), thisNode(), args[0], args[1], logger(cmd))
			},
		},
		{
			Use: selfupgrade.ConcludeRole, Short: "Return to the previous bootlet, unless the trial has passed", Args: cobra.NoArgs,
			RunE: func(cmd *cobra.Command, _ []string) error {
				return selfupgrade.Conclude(cmd.Context(), thisNode(), logger(cmd))
			},
		},
		{
			Use: selfupgrade.SelfCheckRole, Short: "Read this node's state, and print its name", Args: cobra.NoArgs,
			RunE: func(cmd *cobra.Command, _ []string) error {
				return selfupgrade.SelfCheck(cmd.Context(), thisNode(), cmd.OutOrStdout())
			},
		},
		{
			Use: selfupgrade.WriteUnitsRole, Short: "Write this bootlet's units, and restart nothing", Args: cobra.NoArgs,
			RunE: func(cmd *cobra.Command, _ []string) error { return host.RefreshUnits(cmd.Context(), thisNode()) },
		},
	}
}
