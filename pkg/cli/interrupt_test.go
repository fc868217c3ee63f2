package cli

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// expectInterruption runs a command line, cancels it once reading has returned, and expects it to fail.
func expectInterruption(t *testing.T, line string, stdin io.Reader, reading func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	status := make(chan int, 1)
	go func() { status <- Run(ctx, strings.Fields(line), stdin, io.Discard, io.Discard) }()
	go func() {
		reading()
		cancel()
	}()
	select {
	case got := <-status:
		if got != exitFailed || ctx.Err() == nil {
			t.Errorf("%s: status %d, interrupted: %t", line, got, ctx.Err() != nil)
		}
	case <-time.After(10 * time.Second):
		t.Errorf("%s: it ignores the signal", line)
	}
}

func TestASignalEndsAReadOfStandardInput(t *testing.T) {
	stdin, writer := io.Pipe()
	defer func() { _ = writer.Close() }()
	expectInterruption(t, "kubelet config apply -f -", stdin, func() { _, _ = io.WriteString(writer, "maxPods:") })
}

func TestASignalEndsAReadOfANamedPipe(t *testing.T) {
	setUpImageBuild(t)
	for _, line := range []string{
		"status --kubeconfig PIPE",
		"token list --kubeconfig PIPE",
		"operation list --kubeconfig PIPE",
		"image build 1.34.3 --from amd64 --push 127.0.0.1:1/kubelet",
	} {
		pipe := filepath.Join(t.TempDir(), "config.json")
		t.Setenv("DOCKER_CONFIG", filepath.Dir(pipe))
		if err := syscall.Mkfifo(pipe, 0o600); err != nil {
			t.Fatal(err)
		}
		opened := make(chan *os.File, 1)
		expectInterruption(t, strings.Replace(line, "PIPE", pipe, 1), strings.NewReader(""), func() {
			writer, _ := os.OpenFile(pipe, os.O_WRONLY, 0) // it returns once the command has the other end
			opened <- writer
		})
		if len(opened) > 0 {
			_ = (<-opened).Close()
		}
	}
}
