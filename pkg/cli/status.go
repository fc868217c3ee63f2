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

const statusPollInterval = 500 * time.Millisecond

type statusFlags struct {
	kubeconfig kubeconfigFlag
	wait       bool
	timeout    time.Duration
	output     outputFlag
}

func newStatus() *cobra.Command {
	var f statusFlags
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the control plane, and each node's kubelet and checkpoints",
		Long: "Show the control plane, and each node's kubelet and checkpoints.\n\n" +
			"It exits 1 while anything is down, runs on its fallback or is rolling out.\n" +
			"It warns of certificates that expire soon, and of backups that are late or fail.\n" +
			"On a node, as root, it also works while the API is down.",
		Example: "  bootlet status\n  bootlet status --wait --timeout 10m",
		Args:    cobra.NoArgs,
		RunE:    f.run,
	}
	cmd.Flags().BoolVar(&f.wait, "wait", false, "wait until the cluster is healthy")
	cmd.Flags().DurationVar(&f.timeout, "timeout", 5*time.Minute, "how long --wait waits")
	f.kubeconfig.addTo(cmd)
	f.output.addTo(cmd)
	return cmd
}

func (f *statusFlags) run(cmd *cobra.Command, _ []string) error {
	config, err := f.kubeconfig.restConfigOrKubelets()
	if err != nil {
		return err
	}
	collector, err := status.NewCollector(thisNode(), config)
	if err != nil {
		return err
	}
	var cluster status.Cluster
	// It ignores the wait's context, so that the timeout does not cut short the status that is printed.
	checkHealth := func(context.Context) error {
		cluster = status.Evaluate(collector.Collect(cmd.Context()))
		return cluster.Err()
	}
	if f.wait {
		poll := wait.Options{Interval: statusPollInterval, Timeout: max(f.timeout, time.Nanosecond)} // --timeout 0s checks once
		err = poll.Until(cmd.Context(), "a healthy cluster", checkHealth)
	} else if err = checkHealth(cmd.Context()); err != nil {
		err = fmt.Errorf("the cluster is not healthy\n%w", err)
	}
	return errors.Join(f.output.print(cluster), err)
}
