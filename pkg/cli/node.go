package cli

import (
	"cmp"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/feature/admission"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

func newNode() *cobra.Command {
	cmd := &cobra.Command{Use: "node", Short: "List, admit and remove nodes"}
	cmd.AddCommand(
		newListing("Show the nodes, and the hosts that are waiting to join", admission.List),
		newNodeAnswer(admission.Approve, "approve", "approved", "Let hosts that are waiting join"),
		newNodeAnswer(admission.Deny, "deny", "denied", "Refuse hosts that are waiting to join"),
		newNodePolicy(), newNodeCredentials(), newNodeRemove(), newNodeReboot(),
	)
	return cmd
}

func newNodeAnswer(outcome admission.Outcome, verb, done, short string) *cobra.Command {
	var api adminAPI
	cmd := &cobra.Command{
		Use:   verb + " NAME|REQUEST...",
		Short: short,
		Long:  short + ".\n\nName each by its node or, where two ask for one name, by its request in 'bootlet node list'.",
		Args:  cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			client, err := api.connect()
			if err != nil {
				return err
			}
			return admission.Answer(cmd.Context(), client, outcome, args, func(a admission.Applicant) {
				cmd.Printf("node %s %s (request %s)\n", cmp.Or(a.Name, "(malformed)"), done, ui.SafeName(a.Request))
			})
		},
	}
	api.addTo(cmd)
	return cmd
}

type policyInForce struct {
	Policy config.Admission `json:"policy"`
}

func (p policyInForce) WriteText(out io.Writer) error {
	_, err := fmt.Fprintln(out, p.Policy)
	return err
}

func newNodePolicy() *cobra.Command {
	var api adminAPI
	var output format
	cmd := &cobra.Command{
		Use:   "policy [POLICY]",
		Short: "Show or set what a host needs, beside a token, to join",
		Long: "Show or set what a host needs, beside a token, to join. A change applies to waiting hosts too.\n\n" +
			"  automatic       nothing more\n" +
			"  manual          an administrator's 'bootlet node approve'\n" +
			"  pre-registered  a Node of its name that someone has created",
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			var policy config.Admission
			if len(args) > 0 {
				if policy, err = admission.ParsePolicy(args[0]); err != nil {
					return usageError{err}
				}
			}
			client, err := api.connect()
			if err != nil {
				return err
			}
			if policy == "" {
				policy, err = admission.ReadPolicy(cmd.Context(), client)
			} else {
				err = admission.SetPolicy(cmd.Context(), client, policy)
			}
			if err != nil {
				return err
			}
			return output.print(cmd.OutOrStdout(), policyInForce{policy})
		},
	}
	for _, policy := range config.Admissions() {
		cmd.ValidArgs = append(cmd.ValidArgs, string(policy))
	}
	api.addTo(cmd)
	output.addTo(cmd)
	return cmd
}
