//go:build linux

package cli

import (
	"cmp"
	"errors"
	"net"
	"os"

	"github.com/spf13/cobra"

	"github.com/bootlet/bootlet/pkg/internal/daemon/agent"
	"github.com/bootlet/bootlet/pkg/internal/daemon/apiproxy"
	"github.com/bootlet/bootlet/pkg/internal/daemon/controller"
	"github.com/bootlet/bootlet/pkg/internal/daemon/entrypoint"
	"github.com/bootlet/bootlet/pkg/internal/daemon/runner"
	"github.com/bootlet/bootlet/pkg/internal/daemon/selfupgrade"
	"github.com/bootlet/bootlet/pkg/internal/feature/health"
	"github.com/bootlet/bootlet/pkg/internal/system/host"
)

// newInternal returns the hidden commands that bootlet's units and pods run.
// Units and pods outlive an upgrade, so no command or argument may be removed or changed.
func newInternal() *cobra.Command {
	// The system kubelet does not follow a trial of a new bootlet, because it is the fallback if the trial fails.
	followTrial := func(cmd *cobra.Command, _ []string) error { return host.ExecTrialVersion(cmd.Context()) }
	cmd := newParent("internal", "Commands that bootlet's units and pods run", []*cobra.Command{
		newController(),
		{
			Use: "agent", Short: "Keep checkpoints, watch the kubelet and report on this node", Args: cobra.NoArgs, PreRunE: followTrial,
			RunE: func(cmd *cobra.Command, _ []string) error { return agent.Run(cmd.Context(), thisNode(), logger(cmd)) },
		},
		{
			Use: "api-proxy", Short: "Forward this node's connections to a healthy API server", Args: cobra.NoArgs, PreRunE: followTrial,
			RunE: func(cmd *cobra.Command, _ []string) error {
				return apiproxy.Run(cmd.Context(), thisNode(), logger(cmd))
			},
		},
		{
			Use: "system-kubelet", Short: "Run the checkpointed kubelet whenever no pod's kubelet has the seat", Args: cobra.NoArgs,
			RunE: func(cmd *cobra.Command, _ []string) error {
				return runner.RunSystemKubelet(cmd.Context(), thisNode(), cmd.ErrOrStderr())
			},
		},
		{
			Use: "stop-kubelet", Short: "Stop whichever kubelet has the seat", Args: cobra.NoArgs,
			RunE: func(cmd *cobra.Command, _ []string) error {
				return runner.StopKubelet(cmd.Context(), thisNode(), cmd.ErrOrStderr())
			},
		},
		{
			Use: "pod-kubelet -- [KUBELET FLAG...]", Short: "Run this pod's kubelet whenever it has the seat", PreRunE: followTrial,
			RunE: func(cmd *cobra.Command, args []string) error {
				return runner.RunPodKubelet(cmd.Context(), thisNode(), args, cmd.ErrOrStderr())
			},
		},
		{
			Use: "launch -- COMPONENT [FLAG...]", Args: cobra.MinimumNArgs(1),
			Short: "Start a control-plane component, after a test start if its command is new to this node",
			RunE: func(cmd *cobra.Command, args []string) error {
				return entrypoint.Run(cmd.Context(), args, cmd.OutOrStdout(), cmd.ErrOrStderr(), logger(cmd))
			},
		},
		{
			Use: "probe", Short: "Run the checks of a probe pod", Args: cobra.NoArgs,
			RunE: func(cmd *cobra.Command, _ []string) error { return health.RunInPod(cmd.Context(), cmd.OutOrStdout()) },
		},
		{
			Use: "with-env FILE -- COMMAND [ARG...]", Args: cobra.MinimumNArgs(2),
			Short: "Start a checkpoint's command with the variables that its manifest may not show",
			RunE:  func(_ *cobra.Command, args []string) error { return entrypoint.WithEnv(args[0], args[1:]) },
		},
	}...)
	cmd.AddCommand(selfUpgradeCommands()...)
	cmd.Hidden = true
	return cmd
}

// selfUpgradeCommands returns the hidden commands that replace a node's bootlet. Old and new builds run them on each other.
func selfUpgradeCommands() []*cobra.Command {
	return []*cobra.Command{
		{
			Use: selfupgrade.SuperviseCommand + " FILE ATTEMPT", Short: "Run the trial of a new build", Args: cobra.ExactArgs(2),
			RunE: func(cmd *cobra.Command, args []string) error {
				return selfupgrade.Supervise(cmd.Context(), thisNode(), args[0], args[1], logger(cmd))
			},
		},
		{
			Use: selfupgrade.ConcludeCommand, Short: "Return to the previous build, unless the trial has passed", Args: cobra.NoArgs,
			RunE: func(cmd *cobra.Command, _ []string) error {
				return selfupgrade.Conclude(cmd.Context(), thisNode(), logger(cmd))
			},
		},
		{
			Use: selfupgrade.SelfCheckCommand, Short: "Read this node's state, and print its name", Args: cobra.NoArgs,
			RunE: func(cmd *cobra.Command, _ []string) error {
				return selfupgrade.SelfCheck(cmd.Context(), thisNode(), cmd.OutOrStdout())
			},
		},
		{
			Use: selfupgrade.WriteUnitsCommand, Short: "Write this bootlet's units, and restart nothing", Args: cobra.NoArgs,
			RunE: func(cmd *cobra.Command, _ []string) error { return host.RefreshUnits(cmd.Context(), thisNode()) },
		},
	}
}

func newController() *cobra.Command {
	var options controller.Options
	cmd := &cobra.Command{
		Use:   "controller",
		Short: "Run rollouts and Operations, decide certificate requests, publish routes and API servers, and probe the leaders",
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
	flags := cmd.Flags()
	flags.StringVar(&options.Server, "server", "", "URL of the API server (default its Service's)")
	flags.StringVar(&options.PauseImage, "pause-image", "", "image of the canary pods")
	flags.StringSliceVar(&options.APIHosts, "api-hosts", nil, "the API's names and addresses, for which no worker gets a certificate")
	flags.BoolVar(&options.RolloutsOnly, "rollouts-only", false, "on an adopted cluster, do only kubelet rollouts, reboots and self-upgrades")
	_ = cmd.MarkFlagRequired("pause-image")
	return cmd
}
