// Package cli is bootlet's command line.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
)

// Exit statuses.
const (
	exitDone   = 0
	exitFailed = 1
	exitUsage  = 2
)

// Run carries out one command line, without the program's name, and returns its exit status.
func Run(ctx context.Context, args []string, in io.Reader, out, errOut io.Writer) int {
	root := newRoot(out)
	root.SetArgs(args)
	root.SetIn(in)
	root.SetErr(errOut)
	began := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		if err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups()); err != nil {
			return err
		}
		began = true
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
	if !began || errors.As(err, new(usageError)) {
		_, _ = fmt.Fprintf(errOut, "  see '%s --help'\n", cmd.CommandPath())
		return exitUsage
	}
	return exitFailed
}

// thisNode returns the handle that every command and daemon gets: the host's own files.
func thisNode() nodestate.Node { return nodestate.Node{} }

// usageError is a mistake in the command line that only the command itself can see.
type usageError struct{ error }

func newRoot(out io.Writer) *cobra.Command {
	root := &cobra.Command{
		Use:           "bootlet",
		Short:         "Bootstrap a Kubernetes cluster whose kubelet cannot be broken by a rollout",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetOut(out)
	root.PersistentFlags().BoolP("verbose", "v", false, "show why each step waits, and log details to standard error")
	root.AddCommand(commands()...)
	root.InitDefaultCompletionCmd()
	// By itself, cobra answers an unknown subcommand of a group with its help and success.
	for _, group := range root.Commands() {
		if !group.Runnable() {
			group.Args, group.RunE = cobra.NoArgs, func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
		}
	}
	return root
}
