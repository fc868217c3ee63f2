package cli

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/bootlet/bootlet/pkg/internal/progress"
	"github.com/bootlet/bootlet/pkg/internal/reset"
)

// pipedAnswerTimeout keeps a script that forgot --yes from waiting forever on an open pipe.
const pipedAnswerTimeout = 3 * time.Second

func newReset() *cobra.Command {
	var yes, dryRun bool
	cmd := &cobra.Command{
		Use:   "reset",
		Short: "Remove the cluster from this host",
		Long: "Reset stops this host's kubelet and pods, and removes their state, the cluster's keys and bootlet itself.\n" +
			"It lists what will go and asks first. It never deletes through a mount.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := requireRoot(cmd); err != nil {
				return err
			}
			plan := reset.Survey(cmd.Context())
			if err := plan.WriteText(cmd.OutOrStdout()); err != nil || dryRun || plan.Blank() {
				return err
			}
			if !yes {
				if err := confirmReset(cmd); err != nil {
					return err
				}
			}
			return plan.Run(cmd.Context(), progress.New(cmd.ErrOrStderr()))
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "list what would go, and change nothing")
	return cmd
}

func confirmReset(cmd *cobra.Command) error {
	_, _ = fmt.Fprint(cmd.ErrOrStderr(), "This cannot be undone. Reset this host? [y/N] ")
	var timeout <-chan time.Time
	if file, ok := cmd.InOrStdin().(*os.File); !ok || !term.IsTerminal(int(file.Fd())) {
		timeout = time.After(pipedAnswerTimeout)
		_, _ = fmt.Fprintln(cmd.ErrOrStderr())
	}
	answers := make(chan string, 1)
	go func() {
		lines := bufio.NewScanner(cmd.InOrStdin())
		lines.Scan()
		answers <- strings.ToLower(strings.TrimSpace(lines.Text()))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-timeout:
	case <-cmd.Context().Done():
	}
	return errors.New("the reset was not confirmed, and nothing was changed\nanswer y, or pass --yes")
}
