//go:build linux

package cli

import (
	"github.com/spf13/cobra"

	"github.com/bootlet/bootlet/pkg/internal/host"
	"github.com/bootlet/bootlet/pkg/internal/succession"
)

// successionRoles replace a node's bootlet. One release runs them on another, in both directions.
func successionRoles() []*cobra.Command {
	return []*cobra.Command{
		{
			Use: "try-bootlet FILE ATTEMPT", Short: "Make FILE this node's bootlet if it passes a trial", Args: cobra.ExactArgs(2),
			RunE: func(cmd *cobra.Command, args []string) error { return succession.Try(cmd.Context(), args[0], args[1]) },
		},
		{
			Use: succession.SuperviseRole + " FILE ATTEMPT", Short: "Carry out the trial of a bootlet", Args: cobra.ExactArgs(2),
			RunE: func(cmd *cobra.Command, args []string) error {
				return succession.Supervise(cmd.Context(), args[0], args[1], logger(cmd))
			},
		},
		{
			Use: succession.ConcludeRole, Short: "Return to the previous bootlet, unless the trial has passed", Args: cobra.NoArgs,
			RunE: func(cmd *cobra.Command, _ []string) error { return succession.Conclude(cmd.Context(), logger(cmd)) },
		},
		{
			Use: succession.SelfCheckRole, Short: "Read this node's state, and print its name", Args: cobra.NoArgs,
			RunE: func(cmd *cobra.Command, _ []string) error {
				return succession.SelfCheck(cmd.Context(), cmd.OutOrStdout())
			},
		},
		{
			Use: succession.WriteUnitsRole, Short: "Write this bootlet's units, and restart nothing", Args: cobra.NoArgs,
			RunE: func(cmd *cobra.Command, _ []string) error { return host.RefreshUnits(cmd.Context()) },
		},
	}
}
