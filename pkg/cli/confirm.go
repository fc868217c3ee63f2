package cli

import (
	"bufio"
	"context"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// pipedAnswerTimeout keeps a script that forgot --yes from waiting forever on an open pipe.
const pipedAnswerTimeout = 3 * time.Second

// confirm asks the user a question, and returns an error that names the action unless the answer is yes.
func confirm(cmd *cobra.Command, question, action string) error {
	cmd.PrintErrf("%s [y/N] ", question)
	ctx := cmd.Context()
	if !stdinIsTerminal(cmd) {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, pipedAnswerTimeout)
		defer cancel()
		cmd.PrintErrln()
	}
	answer, _ := wait.Call(ctx, func() (string, error) { // a timeout or a signal counts as no
		lines := bufio.NewScanner(cmd.InOrStdin())
		lines.Scan()
		return strings.ToLower(strings.TrimSpace(lines.Text())), nil
	})
	if answer != "y" && answer != "yes" {
		return hint.Errorf("%s was not confirmed, and nothing was changed", action).Fix("answer y, or pass --yes")
	}
	return nil
}

func stdinIsTerminal(cmd *cobra.Command) bool {
	file, ok := cmd.InOrStdin().(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
