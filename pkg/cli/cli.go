// Package cli is bootlet's command line. Each command checks its flags, calls a package below pkg/internal, and prints the result.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
)

// Exit statuses.
const (
	exitDone   = 0
	exitFailed = 1
	exitUsage  = 2
)

// Run runs one command line, without the program's name, and returns its exit status. It is the one place that prints errors.
func Run(ctx context.Context, args []string, in io.Reader, out, errOut io.Writer) int {
	root := newRoot(out)
	root.SetArgs(args)
	root.SetIn(in)
	root.SetErr(errOut)
	parsed := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		if err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups()); err != nil {
			return err
		}
		parsed = true
		if cmd.HasParent() && cmd.Parent().Hidden {
			// The daemons are mostly idle, so they trade CPU for a smaller heap.
			debug.SetGCPercent(40)
		}
		// Libraries log through klog or, as net/http does, through the standard logger.
		klog.SetSlogLogger(logger(cmd))
		slog.SetDefault(logger(cmd))
		return nil
	}

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitDone
	}
	_, _ = fmt.Fprintf(errOut, "✗ %s\n", strings.ReplaceAll(strings.TrimSpace(err.Error()), "\n", "\n  "))
	if !parsed || errors.As(err, new(usageError)) {
		_, _ = fmt.Fprintf(errOut, "  see '%s --help'\n", cmd.CommandPath())
		return exitUsage
	}
	return exitFailed
}

// usageError is a mistake in the command line that cobra cannot detect. Run exits with exitUsage for it.
type usageError struct{ error }

// asUsageError joins problems into one usageError. It returns nil if all of them are nil.
func asUsageError(problems ...error) error {
	if err := errors.Join(problems...); err != nil {
		return usageError{err}
	}
	return nil
}

// newRoot returns the whole command tree. A new top-level command goes here or in hostCommands, and in addHelpGroups.
func newRoot(out io.Writer) *cobra.Command {
	root := &cobra.Command{
		Use:           "bootlet",
		Short:         "Bootstrap a Kubernetes cluster whose kubelet cannot be broken by a rollout",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetOut(out)
	root.PersistentFlags().BoolP("verbose", "v", false, "show why each step waits, and log details to standard error")
	root.AddCommand(hostCommands()...)
	root.AddCommand(newRender(), newToken(), newKubeconfig(),
		newNode(), newKubelet(), newStatus(), newBackup(), newBundle(), newDiagnose(),
		newCerts(), newConfig(), newUpgrade(), newOperation(), newImage(), newVersion())
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"}) // it has just been added
	completion.RunE = showHelp
	for _, shell := range completion.Commands() {
		shell.Example = fmt.Sprintf("  bootlet completion %s > bootlet.%[1]s", shell.Name())
	}
	addHelpGroups(root)
	return root
}

// addHelpGroups groups the top-level commands by task in 'bootlet --help'.
func addHelpGroups(root *cobra.Command) {
	addGroup := func(title string, commands ...string) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range root.Commands() {
			if slices.Contains(commands, cmd.Name()) {
				cmd.GroupID = title
			}
		}
	}
	addGroup("Create a cluster", "up", "preflight", "render", "start")
	addGroup("Add and remove nodes", "token", "join", "node", "reset")
	addGroup("Upgrade and maintain", "kubelet", "config", "upgrade", "certs", "kubeconfig", "operation")
	addGroup("Inspect and repair", "status", "diagnose", "backup", "recover")
	addGroup("Use with kubeadm", "adopt", "eject")
	addGroup("Build bundles and images", "bundle", "image")
	addGroup("Other commands", "version", "completion")
	root.SetHelpCommandGroupID("Other commands")
}

// newParent returns a command that only holds subcommands.
// It is runnable because cobra would otherwise accept an unknown subcommand, print the help and exit 0.
func newParent(name, short string, subcommands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, RunE: showHelp}
	cmd.AddCommand(subcommands...)
	return cmd
}

func showHelp(cmd *cobra.Command, _ []string) error { return cmd.Help() }

// thisNode returns the handle to this host's files, which every command and daemon uses.
func thisNode() nodestate.Node { return nodestate.Node{} }

func requireRoot(cmd *cobra.Command) error {
	if os.Geteuid() != 0 {
		return errors.New(cmd.CommandPath() + " needs root: run it again with sudo")
	}
	return nil
}

// controlPlaneCluster returns the Cluster that this host stores. It fails unless root runs it on a control-plane node.
func controlPlaneCluster(cmd *cobra.Command) (config.Cluster, error) {
	if err := requireRoot(cmd); err != nil {
		return config.Cluster{}, err
	}
	return thisNode().Cluster()
}
