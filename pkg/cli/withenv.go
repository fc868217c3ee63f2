//go:build linux

package cli

import (
	"github.com/spf13/cobra"

	"github.com/bootlet/bootlet/pkg/internal/daemon/entrypoint"
)

func newWithEnv() *cobra.Command {
	return &cobra.Command{
		Use:   "with-env FILE -- COMMAND [ARG...]",
		Short: "Start a checkpoint's command with the variables that its manifest may not show",
		Args:  cobra.MinimumNArgs(2),
		RunE: func(_ *cobra.Command, args []string) error {
			return entrypoint.WithEnv(args[0], args[1:])
		},
	}
}
