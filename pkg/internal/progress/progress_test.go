package progress

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"
)

func TestPlainLines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		reporter, failure := New(&out), errors.New("the caller prints this")
		first := reporter.Step("Download", func(step *Step) error {
			step.Note("10%")
			step.Note("20%\nmore")
			time.Sleep(12 * time.Second)
			step.Warn("slow\nvery")
			return nil
		})
		second := reporter.Step("Start", func(*Step) error { return failure })
		want := "• Download\n  20%\n! slow\n  very\n✓ Download (12.0s)\n• Start\n✗ Start (0.0s)\n"
		if out.String() != want || first != nil || !errors.Is(second, failure) {
			t.Errorf("got %v, %v and\n%s\nwant\n%s", first, second, &out, want)
		}
	})
}

func newTerminal(t *testing.T, width uint16) *os.File {
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = master.Close() })
	if err := unix.IoctlSetWinsize(int(master.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Row: 24, Col: width}); err != nil {
		t.Fatal(err)
	}
	return master
}

func TestSpinnerStaysOnOneLine(t *testing.T) {
	t.Setenv("TERM", "xterm")
	reporter := New(newTerminal(t, 20))
	var out strings.Builder
	reporter.out = &out
	synctest.Test(t, func(t *testing.T) {
		err := reporter.Step("Wait", func(step *Step) error {
			step.Note("für einen Knoten")
			time.Sleep(220 * time.Millisecond)
			return nil
		})
		want := fmt.Sprintf("%[1]s⠋ Wait (0s) für ein%[1]s⠙ Wait (0s) für ein%[1]s✓ Wait (0.2s)\n", "\r\x1b[K")
		if out.String() != want || err != nil {
			t.Errorf("got %q, %v; want %q", &out, err, want)
		}
	})
}

func TestDumbTerminalGetsPlainLines(t *testing.T) {
	t.Setenv("TERM", "dumb")
	if New(newTerminal(t, 80)).terminal != nil {
		t.Error("it would get escape codes")
	}
}
