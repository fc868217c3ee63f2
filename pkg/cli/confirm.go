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
)

// pipedAnswerTimeout keeps a script that forgot --yes from waiting forever on an open pipe.
const pipedAnswerTimeout = 3 * time.Second

// confirm asks before an act that cannot be undone, and fails unless the answer is yes.
func confirm(cmd *cobra.Command, question, act string) error {
	return ask(cmd, "This cannot be undone. "+question, act)
}

// ask fails unless the answer is yes.
func ask(cmd *cobra.Command, question, act string) error {
	_, _ = fmt.Fprintf(cmd.ErrOrStderr(), "%s [y/N] ", question)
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
	return errors.New(act + " was not confirmed, and nothing was changed\nanswer y, or pass --yes")
}
