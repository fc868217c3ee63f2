//go:build linux

package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/bootlet/bootlet/pkg/internal/daemon/agent"
	"github.com/bootlet/bootlet/pkg/internal/daemon/apiproxy"
	"github.com/bootlet/bootlet/pkg/internal/daemon/runner"
	"github.com/bootlet/bootlet/pkg/internal/system/host"
)

// newInternal holds the roles that units and pods start. Those outlive an upgrade, so their arguments only grow.
func newInternal() *cobra.Command {
	cmd := &cobra.Command{Use: "internal", Short: "Roles that bootlet's units and pods run", Hidden: true}
	cmd.AddCommand(newController(), newLaunch(), newWithEnv(),
		&cobra.Command{
			Use: "agent", Short: "Keep checkpoints, watch the kubelet and report on this node", Args: cobra.NoArgs,
			RunE: func(cmd *cobra.Command, _ []string) error { return agent.Run(cmd.Context(), thisNode(), logger(cmd)) },
		},
		&cobra.Command{
			Use: "api-proxy", Short: "Pass this node's connections to an API server that is well", Args: cobra.NoArgs,
			RunE: func(cmd *cobra.Command, _ []string) error {
				return apiproxy.Run(cmd.Context(), thisNode(), logger(cmd))
			},
		},
		&cobra.Command{
			Use: "system-kubelet", Short: "Run the checkpointed kubelet whenever no pod's has the seat", Args: cobra.NoArgs,
			RunE: func(cmd *cobra.Command, _ []string) error {
				return runner.System(cmd.Context(), thisNode(), cmd.ErrOrStderr())
			},
		},
		&cobra.Command{
			Use: "stop-kubelet", Short: "End whichever kubelet has the seat", Args: cobra.NoArgs,
			RunE: func(cmd *cobra.Command, _ []string) error {
				return runner.Stop(cmd.Context(), thisNode(), cmd.ErrOrStderr())
			},
		},
		&cobra.Command{
			Use: "pod-kubelet -- [KUBELET FLAG...]", Short: "Run this pod's kubelet whenever it has the seat",
			RunE: func(cmd *cobra.Command, args []string) error {
				return runner.Pod(cmd.Context(), thisNode(), args, cmd.ErrOrStderr())
			},
		})
	cmd.AddCommand(successionRoles()...)
	// The roles that replace themselves with another program are gone before this does anything.
	for _, role := range cmd.Commands() {
		role.PreRunE = func(cmd *cobra.Command, _ []string) error {
			// The system kubelet is not among them: it is what a failed trial falls back on.
			if slices.Contains([]string{"agent", "api-proxy", "pod-kubelet"}, cmd.Name()) {
				return host.FollowTrial(cmd.Context())
			}
			return nil
		}
	}
	return cmd
}
