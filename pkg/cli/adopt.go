//go:build linux

package cli

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/command/adopt"
)

// adoptFlags are those that adopt and eject share.
type adoptFlags struct {
	adopt.Options
	output format
}

func (f *adoptFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().DurationVar(&f.Timeout, "timeout", 5*time.Minute, "how long each step may wait")
	cmd.Flags().BoolVar(&f.DryRun, "dry-run", false, "check everything and list the steps, but change nothing")
	f.output.addTo(cmd)
}

func (f *adoptFlags) run(cmd *cobra.Command, do func(context.Context, nodestate.Node, adopt.Options) (adopt.Result, error)) error {
	if f.Timeout <= 0 {
		return usageError{errors.New("--timeout must be more than 0s")}
	}
	if err := requireRoot(cmd); err != nil {
		return err
	}
	// The unit that finishes an eject logs why it waits.
	f.Progress, f.Verbose = cmd.ErrOrStderr(), verbose(cmd) || cmd.Flags().Changed("when-api-returns")
	result, err := do(cmd.Context(), thisNode(), f.Options)
	if err != nil && f.output == "text" {
		return err
	}
	// Scripts learn what a failed run has changed too.
	return errors.Join(err, f.output.print(cmd.OutOrStdout(), result))
}

func newAdopt() *cobra.Command {
	var flags adoptFlags
	var kubeconfig, releaseURL string
	cmd := &cobra.Command{
		Use:   "adopt",
		Short: "Put this kubeadm node's kubelet under bootlet",
		Long: "Put this kubeadm node's kubelet under bootlet, with the binary, flags and config that it runs now.\n\n" +
			"No container restarts, and kubeadm keeps the control plane, etcd and the certificates. The first node\n" +
			"needs an administrator's kubeconfig. If it is interrupted, run it again.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			flags.ReleaseURL = strings.TrimRight(cmp.Or(releaseURL, os.Getenv("BOOTLET_RELEASE_URL")), "/")
			if u, err := url.Parse(flags.ReleaseURL); flags.ReleaseURL != "" && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https") {
				return usageError{errors.New("--release-url or $BOOTLET_RELEASE_URL is not a usable URL\nwrite it like https://host/path")}
			}
			flags.Admin = func() (*rest.Config, error) { return findKubeconfig(cmd.Context(), kubeconfig) }
			// A worker needs none, but one that is named must be there.
			if kubeconfig != "" {
				if _, err := flags.Admin(); err != nil {
					return err
				}
			}
			return flags.run(cmd, adopt.Adopt)
		},
	}
	flags.addTo(cmd)
	cmd.Flags().StringVar(&kubeconfig, "kubeconfig", "", "administrator's kubeconfig, for the first node (default: $KUBECONFIG, this node's admin.conf, or ~/.kube/config)")
	cmd.Flags().StringVar(&releaseURL, "release-url", "", "`URL` from which the node downloads later kubelets (default: $BOOTLET_RELEASE_URL, or the official one)")
	cmd.Flags().BoolVar(&flags.Refresh, "refresh", false, "on an adopted node, try the kubelet, flags and config that the host has now, and keep them if they work")
	return cmd
}

func newEject() *cobra.Command {
	var flags adoptFlags
	var deferred bool
	cmd := &cobra.Command{
		Use:   "eject",
		Short: "Return this adopted node to a plain systemd kubelet",
		Long: "Return this adopted node to a plain systemd kubelet, with the version, flags and config that it runs now.\n\n" +
			"No container restarts, and the API may be down. If it is interrupted, run it again.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if deferred {
				return flags.run(cmd, adopt.FinishEject)
			}
			return flags.run(cmd, adopt.Eject)
		},
	}
	flags.addTo(cmd)
	cmd.Flags().BoolVar(&deferred, "when-api-returns", false, "wait for the API, and finish an eject that could not reach it")
	_ = cmd.Flags().MarkHidden("when-api-returns")
	cmd.MarkFlagsMutuallyExclusive("when-api-returns", "dry-run")
	return cmd
}
