package cli

import (
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/bootlet/bootlet/pkg/internal/api/drain"
	"github.com/bootlet/bootlet/pkg/internal/command/removenode"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

type nodeRemoveFlags struct {
	removenode.Options
	kubeconfig  string
	yes, dryRun bool
	allow       drain.Allow
}

func newNodeRemove() *cobra.Command {
	var flags nodeRemoveFlags
	cmd := &cobra.Command{
		Use:   "remove NAME",
		Short: "Drain a node, living or dead, and take it out of the cluster",
		Long: "Drain a node, living or dead, and take it out of the cluster.\n\n" +
			"It lists what it will do and asks first. If it is interrupted, run it again.\n" +
			"A node with an etcd member is removed as root on another control-plane node, and never at the cost of etcd's quorum.\n" +
			"NAME may also be an etcd member that has no Node, or the IP address of a learner that never started.",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return flags.run(cmd, args[0]) },
	}
	cmd.Flags().StringVar(&flags.kubeconfig, "kubeconfig", "", "kubeconfig file (default: $KUBECONFIG, this node's admin.conf, or ~/.kube/config)")
	cmd.Flags().DurationVar(&flags.Timeout, "timeout", 5*time.Minute, "how long each step may wait for the cluster")
	cmd.Flags().BoolVar(&flags.Force, "force", false, fmt.Sprintf("after at most %s of draining, delete the pods that are left despite their disruption budgets", removenode.ForcedDrainTimeout))
	addAllowFlags(cmd, &flags.allow)
	cmd.Flags().BoolVarP(&flags.yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&flags.dryRun, "dry-run", false, "check everything and list the steps, but change nothing")
	return cmd
}

func (f nodeRemoveFlags) run(cmd *cobra.Command, name string) error {
	if _, err := netip.ParseAddr(name); err != nil && len(validation.IsDNS1123Subdomain(name)) > 0 {
		return usageError{fmt.Errorf("%q is neither a node's name nor an IP address\n'kubectl get nodes' lists the names", name)}
	}
	if f.Timeout <= 0 {
		return usageError{errors.New("--timeout must be more than 0s")}
	}
	config, err := findKubeconfig(cmd.Context(), f.kubeconfig)
	if err != nil {
		return err
	}
	plan, err := removenode.Survey(cmd.Context(), thisNode(), config, name, f.allow)
	if err != nil {
		return err
	}
	if err := plan.WriteText(cmd.OutOrStdout()); err != nil || f.dryRun {
		return err
	}
	if !f.yes {
		if err := confirm(cmd, "Remove "+name+"?", "the removal"); err != nil {
			return err
		}
	}
	if err := plan.Run(cmd.Context(), ui.NewReporter(cmd.ErrOrStderr()).Verbose(verbose(cmd)), f.Options); err != nil {
		return err
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s is out of the cluster. Run 'bootlet reset' on that host, which still has its keys and data.\n", name)
	return err
}
