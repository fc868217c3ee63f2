//go:build linux

package cli

import (
	"github.com/spf13/cobra"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/command/bootstrap"
)

// bootstrapFlags are the flags that up and start share.
type bootstrapFlags struct {
	bootstrap.Options
	bundle bundleFlag
	output outputFlag
}

func (f *bootstrapFlags) addTo(cmd *cobra.Command) {
	f.bundle.addTo(cmd)
	f.output.addTo(cmd)
	addStepFlags(cmd, &f.Timeout, &f.DryRun)
}

func (f *bootstrapFlags) runBootstrap(cmd *cobra.Command) error {
	if err := checkPositiveDuration(cmd, "timeout"); err != nil {
		return usageError{err}
	}
	f.Out = f.output.stepsWriter()
	f.Verbose = verbose(cmd)
	return f.output.printResult(bootstrap.Run(cmd.Context(), thisNode(), f.Options))
}

func newUp() *cobra.Command {
	var f bootstrapFlags
	var settings clusterFlags
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Make this host a cluster: preflight, render and start",
		Long: "Make this host a cluster: preflight, render and start.\n\n" +
			"If it is interrupted, run it again. On a finished cluster it changes nothing.",
		Example: "  bootlet up\n  bootlet up --config cluster.yaml --bundle bundle.tar",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if f.FromBundle, err = f.bundle.openAsRoot(cmd); err != nil {
				return err
			} else if f.FromBundle != nil {
				settings.defaultToBundle(f.FromBundle)
			}
			cluster, err := settings.resolve(cmd)
			if err != nil {
				return err
			}
			sources, _ := settings.sources(cmd) // resolve has reported the error
			f.NoSettings = sources.File == "" && len(sources.Flags) == 0
			f.AssetDir = settings.assetDir
			f.Render = &cluster
			return f.runBootstrap(cmd)
		},
	}
	settings.addTo(cmd)
	f.addTo(cmd)
	return cmd
}

func newStart() *cobra.Command {
	var f bootstrapFlags
	cmd := &cobra.Command{
		Use:     "start",
		Short:   "Start a rendered cluster on this host, and pivot to its self-hosted pods",
		Example: "  bootlet start --asset-dir assets",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if f.FromBundle, err = f.bundle.openAsRoot(cmd); err != nil {
				return err
			}
			return f.runBootstrap(cmd)
		},
	}
	cmd.Flags().StringVar(&f.AssetDir, "asset-dir", nodestate.AssetDir, "directory that render wrote")
	_ = cmd.MarkFlagDirname("asset-dir")
	f.addTo(cmd)
	return cmd
}
