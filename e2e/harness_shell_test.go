//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// commandTimeout ends a command that hangs, well before `go test` gives up on all.
const commandTimeout = 10 * time.Minute

// result is how a script ended. Its output has no space at either end.
type result struct {
	script         string
	stdout, stderr string
	// status is the exit status, or -1 if there is none.
	status int
	// err is nil only for status 0.
	err error
}

func (r result) String() string {
	return fmt.Sprintf("`%s`: status %d\n%s", r.script, r.status, r.output())
}

// output is both streams.
func (r result) output() string { return strings.TrimSpace(r.stdout + "\n" + r.stderr) }

// sh runs a script that must succeed, and returns its standard output.
func (n *node) sh(t *testing.T, script string) string {
	t.Helper()
	return n.pipe(t, "", script)
}

// pipe is sh with standard input.
func (n *node) pipe(t *testing.T, stdin, script string) string {
	t.Helper()
	r := n.shell(t.Context(), stdin, script)
	must(t, r.err)
	return r.stdout
}

// try is sh that returns its failure, as eventually and other goroutines need.
func (n *node) try(t *testing.T, script string) (string, error) {
	r := n.run(t, script)
	return r.stdout, r.err
}

// run runs a script that may fail.
func (n *node) run(t *testing.T, script string) result { return n.shell(t.Context(), "", script) }

// shell runs a script as root under `bash -e -o pipefail`. It works in a cleanup too.
func (n *node) shell(ctx context.Context, stdin, script string) result {
	if ctx.Err() != nil {
		ctx = context.WithoutCancel(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, commandTimeout*slowness())
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := n.Command(ctx, "bash", "-e", "-o", "pipefail", "-c", script)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	err := cmd.Run()
	r := result{script: script, stdout: strings.TrimSpace(stdout.String()), stderr: strings.TrimSpace(stderr.String())}
	if err != nil {
		r.status, r.err = -1, fmt.Errorf("%s: `%s`: %w\n%s", n.Name, script, err, r.output())
		if exit, ok := errors.AsType[*exec.ExitError](err); ok {
			r.status = exit.ExitCode()
		}
	}
	return r
}

// write replaces a file in the node, making its directory. It survives a power cut.
func (n *node) write(t *testing.T, path, content string, mode fs.FileMode) {
	t.Helper()
	must(t, n.WriteFile(t.Context(), path, strings.NewReader(content), mode))
}
