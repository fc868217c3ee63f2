//go:build linux

package cli

import (
	"github.com/spf13/cobra"

	"github.com/bootlet/bootlet/pkg/internal/daemon/entrypoint"
)

func newLaunch() *cobra.Command {
	return &cobra.Command{
		Use:   "launch -- COMPONENT [FLAG...]",
		Short: "Start a control-plane component, after a rehearsal if its command is new to this node",
		Args:  cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return entrypoint.Run(cmd.Context(), args, cmd.OutOrStdout(), cmd.ErrOrStderr(), logger(cmd))
		},
	}
}
