//go:build linux

package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/command/adopt"
)

// adoptFlags are the flags that adopt and eject share.
type adoptFlags struct {
	adopt.Options
	output outputFlag
}

func (f *adoptFlags) addTo(cmd *cobra.Command) {
	addStepFlags(cmd, &f.Timeout, &f.DryRun)
	f.output.addTo(cmd)
}

// run checks the flags, calls do, and prints its result.
func (f *adoptFlags) run(cmd *cobra.Command, do func(context.Context, nodestate.Node, adopt.Options) (adopt.Result, error)) error {
	if err := cmp.Or(asUsageError(checkPositiveDuration(cmd, "timeout")), requireRoot(cmd)); err != nil {
		return err
	}
	f.Progress = cmd.ErrOrStderr()
	// The unit that finishes an eject logs why it waits.
	f.Verbose = verbose(cmd) || cmd.Flags().Changed("when-api-returns")
	result, err := do(cmd.Context(), thisNode(), f.Options)
	if err != nil && f.output.isText() {
		return err
	}
	// JSON and YAML are printed after a failure too, so that scripts learn what has changed.
	return errors.Join(err, f.output.print(result))
}

func newAdopt() *cobra.Command {
	var f adoptFlags
	var kubeconfig kubeconfigFlag
	cmd := &cobra.Command{
		Use:   "adopt",
		Short: "Put this kubeadm node's kubelet under bootlet",
		Long: "Put this kubeadm node's kubelet under bootlet, with the binary, flags and config that it runs now.\n\n" +
			"No container restarts, and kubeadm keeps the control plane, etcd and the certificates. The first node\n" +
			"needs an administrator's kubeconfig. If it is interrupted, run it again.",
		Example: "  bootlet adopt --dry-run\n  bootlet adopt",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			f.ReleaseURL = strings.TrimRight(cmp.Or(f.ReleaseURL, os.Getenv(releaseURLVariable)), "/")
			if err := checkReleaseURL(f.ReleaseURL); err != nil {
				return usageError{err}
			}
			f.Admin = kubeconfig.restConfig
			// A worker needs no kubeconfig, but one that is given must load.
			if kubeconfig.path != "" {
				if _, err := f.Admin(); err != nil {
					return err
				}
			}
			return f.run(cmd, adopt.Adopt)
		},
	}
	f.addTo(cmd)
	kubeconfig.addTo(cmd)
	cmd.Flag("kubeconfig").Usage = "administrator's kubeconfig, for the first node " + kubeconfigDefaultHelp
	cmd.Flags().StringVar(&f.ReleaseURL, "release-url", "",
		"`URL` from which the node downloads later kubelets (default: $BOOTLET_RELEASE_URL, or the official one)")
	cmd.Flags().BoolVar(&f.Refresh, "refresh", false,
		"on an adopted node, try the kubelet, flags and config that the host has now, and keep them if they work")
	return cmd
}

func newEject() *cobra.Command {
	var f adoptFlags
	var whenAPIReturns bool
	cmd := &cobra.Command{
		Use:   "eject",
		Short: "Return this adopted node to a plain systemd kubelet",
		Long: "Return this adopted node to a plain systemd kubelet, with the version, flags and config that it runs now.\n\n" +
			"No container restarts, and the API may be down. If it is interrupted, run it again.",
		Example: "  bootlet eject",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if whenAPIReturns {
				return f.run(cmd, adopt.FinishEject)
			}
			return f.run(cmd, adopt.Eject)
		},
	}
	f.addTo(cmd)
	cmd.Flags().BoolVar(&whenAPIReturns, "when-api-returns", false, "wait for the API, and finish an eject that could not reach it")
	_ = cmd.Flags().MarkHidden("when-api-returns")
	cmd.MarkFlagsMutuallyExclusive("when-api-returns", "dry-run")
	return cmd
}
