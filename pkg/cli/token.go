package cli

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/feature/token"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

func newToken() *cobra.Command {
	return newParent("token", "Manage the tokens with which hosts join",
		newTokenCreate(), newList("token", "Show the cluster's bootstrap tokens, without their secrets", token.List), newTokenDelete())
}

func newTokenCreate() *cobra.Command {
	var kubeconfig kubeconfigFlag
	var output outputFlag
	var options token.Options
	cmd := &cobra.Command{
		Use:   "create",
		Short: "Create a token, and print the command that joins with it",
		Long: "Create a token, and print the command that joins with it. Any number of hosts can use it until it expires.\n\n" +
			"With --control-plane, run it as root on a control-plane node. The cluster's keys are then stored, encrypted,\n" +
			"until the token expires, and the printed command holds the only copy of the key that decrypts them.",
		Example: "  bootlet token create --ttl 2h\n  bootlet token create --control-plane",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if options.ControlPlane && !cmd.Flags().Changed("ttl") {
				options.TTL = token.DefaultControlPlaneTTL
			}
			err := options.Check()
			// An unset variable in a script must not widen a token to every name.
			if cmd.Flags().Changed("node") && options.Node == "" {
				err = errors.Join(err, hint.Errorf("--node is empty").Fix("give a node's name, or leave the flag out"))
			}
			if err != nil {
				return usageError{err}
			}
			if options.ControlPlane {
				cluster, err := controlPlaneCluster(cmd)
				if err != nil {
					return err
				}
				if options.Keys, err = token.ReadKeys(os.DirFS(nodestate.PKIDir), cluster); err != nil {
					return fmt.Errorf("%s: %w", nodestate.PKIDir, err)
				}
			}
			client, err := kubeconfig.connect()
			if err != nil {
				return err
			}
			return output.printResult(token.Create(cmd.Context(), client, options, time.Now()))
		},
	}
	flags := cmd.Flags()
	flags.DurationVar(&options.TTL, "ttl", token.DefaultTTL, "how long the token works; with --control-plane 1h unless given, and at most 2h")
	flags.StringVar(&options.Description, "description", "", "a note for 'token list', of at most 256 bytes")
	flags.StringVar(&options.Node, "node", "", "join only as this node, even if it exists already")
	flags.BoolVar(&options.ControlPlane, "control-plane", false, "join the control plane")
	kubeconfig.addTo(cmd)
	output.addTo(cmd)
	return cmd
}

func newTokenDelete() *cobra.Command {
	var kubeconfig kubeconfigFlag
	cmd := &cobra.Command{
		Use:     "delete ID|TOKEN...",
		Short:   "Revoke tokens, and remove the encrypted keys that were stored for them",
		Long:    "Revoke tokens, and remove the encrypted keys that were stored for them. Nodes that have joined with them stay.",
		Example: "  bootlet token delete abc123",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			var ids []string
			var problems []error
			for i, arg := range args {
				id, err := token.ParseID(arg)
				if err != nil {
					problems = append(problems, fmt.Errorf("argument %d: %w", i+1, err))
				}
				ids = append(ids, id)
			}
			if err := asUsageError(problems...); err != nil {
				return err
			}
			client, err := kubeconfig.connect()
			if err != nil {
				return err
			}
			return token.Delete(cmd.Context(), client, ids, func(id string) { cmd.Printf("token %s deleted\n", id) })
		},
	}
	kubeconfig.addTo(cmd)
	return cmd
}
