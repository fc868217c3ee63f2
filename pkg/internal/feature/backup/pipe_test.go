package backup

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func newPipe(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "pipe")
	check(syscall.Mkfifo(path, 0o600))
	return path
}

func TestAPipeWithNoWriterDoesNotHoldUpAnInterrupt(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	go interrupt()
	_, err := Read(ctx, newPipe(t), Keys{}, io.Discard)
	expect(t, err, "stopped reading")
}

func TestAPipeWithASilentWriterDoesNotHoldUpAnInterrupt(t *testing.T) {
	path := newPipe(t)
	ctx, interrupt := context.WithCancel(t.Context())
	go func() {
		writer := testutil.Must(os.OpenFile(path, os.O_WRONLY, 0))
		defer writer.Close()
		interrupt()
		<-t.Context().Done()
	}()
	_, err := Read(ctx, path, Keys{}, io.Discard)
	expect(t, err, "stopped reading")
}

func TestABackupIsReadFromAPipe(t *testing.T) {
	path := newPipe(t)
	go func() { check(os.WriteFile(path, testutil.Must(os.ReadFile(goldenPath)), 0o600)) }()
	if got := testutil.Must(Read(t.Context(), path, Keys{}, io.Discard)); got.Digest != golden().Digest {
		t.Errorf("got %+v", got.Summary(path))
	}
}
