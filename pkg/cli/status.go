package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/bootlet/bootlet/pkg/internal/feature/status"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const statusPoll = 500 * time.Millisecond

type statusFlags struct {
	kubeconfig string
	wait       bool
	timeout    time.Duration
	output     format
}

func newStatus() *cobra.Command {
	var flags statusFlags
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the control plane, and each node's kubelet and checkpoints",
		Long: "Show the control plane, and each node's kubelet and checkpoints.\n\n" +
			"It exits 1 while anything is down, runs on its fallback or is rolling out.\n" +
			"It warns of certificates that near their end, and of backups that are late or fail.\n" +
			"On a node, as root, it also works while the API is down.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return flags.run(cmd) },
	}
	cmd.Flags().StringVar(&flags.kubeconfig, "kubeconfig", "", "kubeconfig file (default: $KUBECONFIG, this node's admin.conf, or ~/.kube/config)")
	cmd.Flags().BoolVar(&flags.wait, "wait", false, "wait until the cluster is healthy")
	cmd.Flags().DurationVar(&flags.timeout, "timeout", 5*time.Minute, "how long --wait waits")
	flags.output.addTo(cmd)
	return cmd
}

func (f statusFlags) run(cmd *cobra.Command) error {
	config, err := findAnyKubeconfig(cmd.Context(), f.kubeconfig)
	if err != nil {
		return err
	}
	collector, err := status.NewCollector(thisNode(), config)
	if err != nil {
		return err
	}
	var cluster status.Cluster
	look := func(context.Context) error {
		cluster = status.Judge(collector.Collect(cmd.Context()))
		return cluster.Err()
	}
	if f.wait {
		ctx, cancel := context.WithTimeout(cmd.Context(), f.timeout)
		defer cancel()
		err = wait.Until(ctx, "a healthy cluster", statusPoll, nil, look)
	} else if err = look(cmd.Context()); err != nil {
		err = fmt.Errorf("the cluster is not healthy\n%w", err)
	}
	return errors.Join(f.output.print(cmd.OutOrStdout(), cluster), err)
}
