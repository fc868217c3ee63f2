// Lab runs real nodes on this machine. See docs/lab.md.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/bootlet/bootlet/hack/lab"
)

// exitStatus is a failure that has spoken for itself.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := rootCommand().ExecuteContext(ctx)
	stop()
	if status, ok := errors.AsType[exitStatus](err); ok {
		os.Exit(int(status))
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "lab:", err)
		os.Exit(1)
	}
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:               "lab",
		Short:             "Run real nodes on this machine",
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.AddCommand(createCommand(), deleteCommand(), listCommand(), execCommand(), ipCommand())
	root.AddCommand(nodeCommands()...)
	root.AddCommand(serviceCommands()...)
	root.AddCommand(daemonCommands()...)
	return root
}

// withLab makes a command's body of a function that needs the lab.
func withLab(f func(ctx context.Context, l *lab.Lab, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		self, err := os.Executable()
		if err != nil {
			return err
		}
		l, err := lab.Open(filepath.Dir(self))
		if err != nil {
			return err
		}
		return f(cmd.Context(), l, args)
	}
}
