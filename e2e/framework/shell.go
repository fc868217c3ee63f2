//go:build e2e

package framework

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

// commandTimeout ends a command that hangs, well before `go test` times out as a whole.
const commandTimeout = 10 * time.Minute

// Result is the outcome of a script. Its output has no white space at either end.
type Result struct {
	script string
	// Stdout and Stderr are what the script printed.
	Stdout, Stderr string
	// ExitCode is the exit status, or -1 if there is none.
	ExitCode int
	// Err is nil only for status 0.
	Err error
}

// String returns the script, its exit code and its output.
func (r Result) String() string {
	return fmt.Sprintf("`%s`: status %d\n%s", r.script, r.ExitCode, r.Output())
}

// Output returns standard output followed by standard error.
func (r Result) Output() string { return strings.TrimSpace(r.Stdout + "\n" + r.Stderr) }

// Sh runs a script that must succeed, and returns its standard output.
func (n *Node) Sh(t *testing.T, script string) string {
	t.Helper()
	return n.Pipe(t, "", script)
}

// Pipe is Sh with standard input.
func (n *Node) Pipe(t *testing.T, stdin, script string) string {
	t.Helper()
	r := n.Exec(t.Context(), stdin, script)
	Must(t, r.Err)
	return r.Stdout
}

// Try is Sh, but returns the error instead of failing the test. Use it in Eventually and in other goroutines.
func (n *Node) Try(t *testing.T, script string) (string, error) {
	r := n.Run(t, script)
	return r.Stdout, r.Err
}

// Run runs a script that may fail.
func (n *Node) Run(t *testing.T, script string) Result { return n.Exec(t.Context(), "", script) }

// Background starts a script. The function that it returns waits for the result.
func (n *Node) Background(t *testing.T, script string) func() Result {
	done := make(chan Result, 1)
	go func() { done <- n.Run(t, script) }()
	return func() Result { return <-done }
}

// Exec runs a script as root under `bash -e -o pipefail`. It ignores a context that has already ended, so that it also works in
// a test's cleanup.
func (n *Node) Exec(ctx context.Context, stdin, script string) Result {
	if ctx.Err() != nil {
		ctx = context.WithoutCancel(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, commandTimeout*slowness())
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := n.Command(ctx, "bash", "-e", "-o", "pipefail", "-c", script)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	err := cmd.Run()
	r := Result{script: script, Stdout: strings.TrimSpace(stdout.String()), Stderr: strings.TrimSpace(stderr.String())}
	if err != nil {
		r.ExitCode, r.Err = -1, fmt.Errorf("%s: `%s`: %w\n%s", n.Name, script, err, r.Output())
		if exit, ok := errors.AsType[*exec.ExitError](err); ok {
			r.ExitCode = exit.ExitCode()
		}
	}
	return r
}

// Write replaces a file in the node, and creates its directory if needed. The file survives a power cut.
func (n *Node) Write(t *testing.T, path, content string, mode fs.FileMode) {
	t.Helper()
	Must(t, n.WriteFile(t.Context(), path, strings.NewReader(content), mode))
}

// CopyTo streams a file to the same path in another node, where only root may read it.
func (n *Node) CopyTo(t *testing.T, other *Node, path string) {
	t.Helper()
	cat := n.Command(t.Context(), "cat", path)
	content, err := cat.StdoutPipe()
	Must(t, err)
	Must(t, cat.Start())
	Must(t, other.WriteFile(t.Context(), path, content, 0o600))
	Must(t, cat.Wait())
}

// Apply passes a manifest to `kubectl apply`.
func (n *Node) Apply(t *testing.T, manifest string) {
	t.Helper()
	n.Pipe(t, manifest, "kubectl apply -f -")
}
