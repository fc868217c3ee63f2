//go:build linux

package cli

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/command/bootstrap"
)

func newUp() *cobra.Command {
	var flags clusterFlags
	var options bootstrap.Options
	var from bundleFlag
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Make this host a cluster: preflight, render and start",
		Long: "Make this host a cluster: preflight, render and start.\n\n" +
			"If it is interrupted, run it again. On a finished cluster it changes nothing.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := requireRoot(cmd); err != nil {
				return err
			}
			b, err := from.open(cmd)
			if err != nil {
				return err
			}
			flags.defaultTo(b)
			cluster, err := flags.resolve(cmd)
			if err != nil {
				return err
			}
			given, _ := flags.given(cmd) // resolve has reported the error
			options.NoSettings = flags.file == "" && len(given) == 0
			options.AssetDir, options.Render, options.FromBundle = flags.assetDir, &cluster, b
			return runBootstrap(cmd, options)
		},
	}
	flags.addTo(cmd)
	from.addTo(cmd)
	addBootstrapFlags(cmd, &options)
	return cmd
}

func newStart() *cobra.Command {
	var options bootstrap.Options
	var from bundleFlag
	cmd := &cobra.Command{
		Use:   "start",
		Short: "Start a rendered cluster on this host, and pivot to its self-hosted pods",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := requireRoot(cmd); err != nil {
				return err
			}
			var err error
			if options.FromBundle, err = from.open(cmd); err != nil {
				return err
			}
			return runBootstrap(cmd, options)
		},
	}
	cmd.Flags().StringVar(&options.AssetDir, "asset-dir", nodestate.AssetDir, "directory that render wrote")
	_ = cmd.MarkFlagDirname("asset-dir")
	from.addTo(cmd)
	addBootstrapFlags(cmd, &options)
	return cmd
}

func addBootstrapFlags(cmd *cobra.Command, options *bootstrap.Options) {
	cmd.Flags().DurationVar(&options.Timeout, "timeout", 5*time.Minute, "how long each step may wait for the cluster")
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "check everything and list the steps, but change nothing")
}

func runBootstrap(cmd *cobra.Command, options bootstrap.Options) error {
	if options.Timeout <= 0 {
		return usageError{errors.New("--timeout must be more than 0s")}
	}
	options.Out, options.Verbose = cmd.OutOrStdout(), verbose(cmd)
	return bootstrap.Run(cmd.Context(), thisNode(), options)
}
