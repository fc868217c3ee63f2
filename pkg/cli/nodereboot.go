package cli

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
)

func newNodeReboot() *cobra.Command {
	var flags startFlags
	var reboot v1alpha1.Reboot
	var all bool
	cmd := &cobra.Command{
		Use:   "reboot NODE... | --all",
		Short: "Drain, reboot and uncordon nodes, one at a time",
		Long:  "Drain, reboot and uncordon nodes, one at a time: workers first, and a control-plane node only while etcd can do without it.",
		Args:  cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			if all == (len(args) > 0) {
				return usageError{errors.New("name the nodes, or pass --all")}
			} else if reboot.DrainTimeout.Duration <= 0 {
				return usageError{errors.New("--drain-timeout must be more than 0s")}
			}
			reboot.Nodes = args
			return flags.start(cmd, "reboot", v1alpha1.Job{Reboot: &reboot}, nil)
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "reboot every node")
	cmd.Flags().DurationVar(&reboot.DrainTimeout.Duration, "drain-timeout", 10*time.Minute, "how long a node's drain may take")
	cmd.Flags().BoolVar(&reboot.AllowDowntime, "allow-downtime", false, "reboot a control-plane node even if the API is down meanwhile")
	addAllowFlags(cmd, &reboot.Allow)
	flags.addTo(cmd)
	return cmd
}
