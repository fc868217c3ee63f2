package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/feature/admission"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

func newNode() *cobra.Command {
	return newParent("node", "List, approve, reboot and remove nodes",
		newList("node", "Show the nodes, and the hosts that are waiting to join", admission.List),
		newNodeDecision(admission.Approve, "approve", "approved", "Let hosts that are waiting join"),
		newNodeDecision(admission.Deny, "deny", "denied", "Refuse hosts that are waiting to join"),
		newNodePolicy(), newNodeCredentials(), newNodeRemove(), newNodeReboot())
}

// newNodeDecision returns 'node approve' or 'node deny'.
func newNodeDecision(outcome admission.Outcome, verb, pastTense, short string) *cobra.Command {
	var kubeconfig kubeconfigFlag
	cmd := &cobra.Command{
		Use:     verb + " NAME|REQUEST...",
		Short:   short,
		Long:    short + ".\n\nGive each host's node name. If two hosts ask for one name, give the request from 'bootlet node list'.",
		Example: "  bootlet node " + verb + " worker-1 worker-2",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			client, err := kubeconfig.connect()
			if err != nil {
				return err
			}
			return admission.ApproveOrDeny(cmd.Context(), client, outcome, args, func(a admission.JoinRequest) {
				cmd.Printf("node %s %s (request %s)\n", cmp.Or(a.Name, "(malformed)"), pastTense, ui.SafeName(a.Request))
			})
		},
	}
	kubeconfig.addTo(cmd)
	return cmd
}

// currentPolicy is what 'bootlet node policy' prints.
type currentPolicy struct {
	Policy config.Admission `json:"policy"`
}

func (p currentPolicy) WriteText(out io.Writer) error {
	_, err := fmt.Fprintln(out, p.Policy)
	return err
}

func newNodePolicy() *cobra.Command {
	var kubeconfig kubeconfigFlag
	var output outputFlag
	cmd := &cobra.Command{
		Use:   "policy [POLICY]",
		Short: "Show or set what a host needs, beside a token, to join",
		Long: "Show or set what a host needs, beside a token, to join. A change applies to waiting hosts too.\n\n" +
			"  automatic       nothing more\n" +
			"  manual          an administrator's 'bootlet node approve'\n" +
			"  pre-registered  a Node of its name that someone has created",
		Example: "  bootlet node policy manual",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			var policy config.Admission
			if len(args) > 0 {
				if policy, err = admission.ParsePolicy(args[0]); err != nil {
					return usageError{err}
				}
			}
			client, err := kubeconfig.connect()
			if err != nil {
				return err
			}
			if policy == "" {
				policy, err = admission.ReadPolicy(cmd.Context(), client)
			} else {
				err = admission.SetPolicy(cmd.Context(), client, policy)
			}
			return output.printResult(currentPolicy{policy}, err)
		},
	}
	for _, policy := range config.Admissions() {
		cmd.ValidArgs = append(cmd.ValidArgs, string(policy))
	}
	kubeconfig.addTo(cmd)
	output.addTo(cmd)
	return cmd
}

func newNodeReboot() *cobra.Command {
	var f startFlags
	var reboot v1alpha1.Reboot
	var all bool
	cmd := &cobra.Command{
		Use:     "reboot NODE... | --all",
		Short:   "Drain, reboot and uncordon nodes, one at a time",
		Long:    "Drain, reboot and uncordon nodes, one at a time: workers first, and a control-plane node only if etcd keeps its quorum.",
		Example: "  bootlet node reboot worker-1 worker-2\n  bootlet node reboot --all",
		Args:    cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			if all == (len(args) > 0) {
				return usageError{errors.New("name the nodes, or pass --all")}
			} else if err := checkPositiveDuration(cmd, "drain-timeout"); err != nil {
				return usageError{err}
			}
			reboot.Nodes = args
			return f.startOperation(cmd, "reboot", v1alpha1.Job{Reboot: &reboot}, nil)
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "reboot every node")
	cmd.Flags().DurationVar(&reboot.DrainTimeout.Duration, "drain-timeout", 10*time.Minute, "how long a node's drain may take")
	cmd.Flags().BoolVar(&reboot.AllowDowntime, "allow-downtime", false, "reboot a control-plane node even if the API is down meanwhile")
	addDrainAllowFlags(cmd, &reboot.Allow)
	f.addTo(cmd)
	return cmd
}
