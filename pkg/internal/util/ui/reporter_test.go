package ui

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
		reporter, failure := NewReporter(&out), errors.New("the caller prints this")
		first := reporter.Step("Download", func(step *Step) error {
			step.SetActivity("10%")
			step.SetActivity("20%\nmore")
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
	reporter := NewReporter(newTerminal(t, 20))
	var out strings.Builder
	reporter.out = &out
	synctest.Test(t, func(t *testing.T) {
		err := reporter.Step("Wait", func(step *Step) error {
			step.SetActivity("für einen Knoten")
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
	if NewReporter(newTerminal(t, 80)).terminal != nil {
		t.Error("it would get escape codes")
	}
}

func TestWhyAStepWaitsIsPrintedOnlyIfItFails(t *testing.T) {
	const reason = "dial tcp 127.0.0.1:6443: connection refused"
	for name, c := range map[string]struct {
		err  error
		want string
	}{
		"success":                {nil, "• Start\n✓ Start (12.0s)\n"},
		"a failure":              {errors.New("interrupted"), "• Start\n✗ Start (12.0s)\n  last reason to wait: " + reason + "\n"},
		"an error that tells it": {errors.New("timed out\n" + reason), "• Start\n✗ Start (12.0s)\n"},
	} {
		synctest.Test(t, func(t *testing.T) {
			var out strings.Builder
			_ = NewReporter(&out).Step("Start", func(step *Step) error {
				step.SetWaitReason(reason)
				time.Sleep(12 * time.Second)
				return c.err
			})
			if out.String() != c.want {
				t.Errorf("%s: got\n%swant\n%s", name, &out, c.want)
			}
		})
	}
}

func TestVerboseShowsWhyAStepWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		err := NewReporter(&out).Verbose(true).Step("Start", func(step *Step) error {
			step.SetWaitReason("connection refused")
			time.Sleep(7 * time.Second)
			return nil
		})
		if want := "• Start\n  connection refused\n✓ Start (7.0s)\n"; out.String() != want || err != nil {
			t.Errorf("got %v and\n%swant\n%s", err, &out, want)
		}
	})
}
