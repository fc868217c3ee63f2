//go:build linux

package cli

import (
	"cmp"
	"errors"
	"net"
	"os"

	"github.com/spf13/cobra"

	"github.com/bootlet/bootlet/pkg/internal/daemon/controller"
)

func newController() *cobra.Command {
	var options controller.Options
	cmd := &cobra.Command{
		Use:   "controller",
		Short: "Pace rollouts, carry out Operations, decide certificate requests, publish routes and API servers, and probe the control plane's leaders",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			options.Identity = os.Getenv("POD_NAME")
			if options.Identity == "" {
				return usageError{errors.New("POD_NAME is not set: this command runs in the bootlet-controller DaemonSet")}
			}
			options.ServiceHost = os.Getenv("KUBERNETES_SERVICE_HOST")
			options.Server = cmp.Or(options.Server, "https://"+net.JoinHostPort(options.ServiceHost, os.Getenv("KUBERNETES_SERVICE_PORT")))
			options.Log = logger(cmd)
			return controller.Run(cmd.Context(), options)
		},
	}
	cmd.Flags().StringVar(&options.Server, "server", "", "URL of the API server (default its Service's)")
	cmd.Flags().StringVar(&options.PauseImage, "pause-image", "", "image that the canary pods name")
	cmd.Flags().StringSliceVar(&options.APIHosts, "api-hosts", nil, "the API's names and addresses, for which no worker gets a certificate")
	cmd.Flags().BoolVar(&options.RolloutsOnly, "rollouts-only", false, "on an adopted cluster, do only kubelet rollouts, reboots and upgrades of bootlet")
	_ = cmd.MarkFlagRequired("pause-image")
	return cmd
}
