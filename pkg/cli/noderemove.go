package cli

import (
	"fmt"
	"net/netip"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/bootlet/bootlet/pkg/internal/api/drain"
	"github.com/bootlet/bootlet/pkg/internal/command/removenode"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

type nodeRemoveFlags struct {
	removenode.Options
	kubeconfig  kubeconfigFlag
	yes, dryRun bool
	allow       drain.Allow
}

func newNodeRemove() *cobra.Command {
	var f nodeRemoveFlags
	cmd := &cobra.Command{
		Use:   "remove NAME",
		Short: "Drain a node, whether it is up or down, and remove it from the cluster",
		Long: "Drain a node, whether it is up or down, and remove it from the cluster.\n\n" +
			"It lists what it will do and asks first. If it is interrupted, run it again.\n" +
			"A node with an etcd member is removed as root on another control-plane node, and only if etcd keeps its quorum.\n" +
			"NAME may also be an etcd member that has no Node, or the IP address of a learner that never started.",
		Example: "  bootlet node remove worker-1",
		Args:    cobra.ExactArgs(1),
		RunE:    f.run,
	}
	f.kubeconfig.addTo(cmd)
	addStepFlags(cmd, &f.Timeout, &f.dryRun)
	addDrainAllowFlags(cmd, &f.allow)
	cmd.Flags().BoolVar(&f.Force, "force", false,
		fmt.Sprintf("after at most %s of draining, delete the remaining pods despite their disruption budgets", removenode.ForcedDrainTimeout))
	cmd.Flags().BoolVarP(&f.yes, "yes", "y", false, "do not ask")
	return cmd
}

func (f *nodeRemoveFlags) run(cmd *cobra.Command, args []string) error {
	name := args[0]
	if _, err := netip.ParseAddr(name); err != nil && len(validation.IsDNS1123Subdomain(name)) > 0 {
		return usageError{hint.Errorf("%q is neither a node's name nor an IP address", name).Fix("'kubectl get nodes' lists the names")}
	}
	if err := checkPositiveDuration(cmd, "timeout"); err != nil {
		return usageError{err}
	}
	config, err := f.kubeconfig.restConfig()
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
		if err := confirm(cmd, "This cannot be undone. Remove "+name+"?", "the removal"); err != nil {
			return err
		}
	}
	if err := plan.Run(cmd.Context(), newReporter(cmd), f.Options); err != nil {
		return err
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(),
		"%s is out of the cluster. Run 'bootlet reset' on that host, which still has its keys and data.\n", name)
	return err
}
