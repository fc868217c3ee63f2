package cli

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/feature/token"
)

func newToken() *cobra.Command {
	cmd := &cobra.Command{Use: "token", Short: "Manage the tokens with which hosts join"}
	cmd.AddCommand(newTokenCreate(), newListing("Show the cluster's bootstrap tokens, without their secrets", token.List), newTokenDelete())
	return cmd
}

func newTokenCreate() *cobra.Command {
	var api adminAPI
	var output format
	var options token.Options
	cmd := &cobra.Command{
		Use:   "create",
		Short: "Make a token, and print the command that joins with it",
		Long: "Make a token, and print the command that joins with it. Any number of hosts can use it until it expires.\n\n" +
			"With --control-plane, run it as root on a control-plane node. The cluster's keys are then stored, encrypted,\n" +
			"for as long as the token lives, and the printed command holds the only copy of the key that opens them.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if options.ControlPlane && !cmd.Flags().Changed("ttl") {
				options.TTL = token.DefaultControlPlaneTTL
			}
			err := options.Check()
			// An unset variable in a script must not widen a token to every name.
			if cmd.Flags().Changed("node") && options.Node == "" {
				err = errors.Join(err, errors.New("--node is empty\ngive a node's name, or leave the flag out"))
			}
			if err != nil {
				return usageError{err}
			}
			if options.ControlPlane {
				if options.Keys, err = thisNodesKeys(cmd); err != nil {
					return err
				}
			}
			client, err := api.connect()
			if err != nil {
				return err
			}
			invitation, err := token.Create(cmd.Context(), client, options, time.Now())
			if err != nil {
				return err
			}
			return output.print(cmd.OutOrStdout(), invitation)
		},
	}
	cmd.Flags().DurationVar(&options.TTL, "ttl", token.DefaultTTL, "how long the token works; with --control-plane 1h unless given, and at most 2h")
	cmd.Flags().StringVar(&options.Description, "description", "", "a note for 'token list', of at most 256 bytes")
	cmd.Flags().StringVar(&options.Node, "node", "", "join only as this node, even if it exists already")
	cmd.Flags().BoolVar(&options.ControlPlane, "control-plane", false, "join the control plane")
	api.addTo(cmd)
	output.addTo(cmd)
	return cmd
}

func thisNodesKeys(cmd *cobra.Command) (token.Keys, error) {
	if err := requireRoot(cmd); err != nil {
		return token.Keys{}, err
	}
	cluster, err := thisNode().Cluster()
	if err != nil {
		return token.Keys{}, err
	}
	keys, err := token.ReadKeys(os.DirFS(nodestate.PKIDir), cluster)
	if err != nil {
		return keys, fmt.Errorf("%s: %w", nodestate.PKIDir, err)
	}
	return keys, nil
}

func newTokenDelete() *cobra.Command {
	var api adminAPI
	cmd := &cobra.Command{
		Use:   "delete ID|TOKEN...",
		Short: "Revoke tokens, and remove the keys that were sealed for them",
		Long:  "Revoke tokens, and remove the keys that were sealed for them. Nodes that have joined with them stay.",
		Args:  cobra.MinimumNArgs(1),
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
			if err := errors.Join(problems...); err != nil {
				return usageError{err}
			}
			client, err := api.connect()
			if err != nil {
				return err
			}
			return token.Delete(cmd.Context(), client, ids, func(id string) { cmd.Printf("token %s deleted\n", id) })
		},
	}
	api.addTo(cmd)
	return cmd
}
