//go:build linux

package main

import (
	"context"
	"os"
	"os/exec"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

const runMainVariable = "BOOTLET_TEST_RUN_MAIN"

// TestMain lets the tests start this binary as bootlet.
func TestMain(m *testing.M) {
	if os.Getenv(runMainVariable) != "" {
		main()
	}
	os.Exit(m.Run())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestASecondSignalEndsACommandThatIsStuck(t *testing.T) {
	for signal, want := range map[unix.Signal]int{unix.SIGINT: 130, unix.SIGTERM: 143} {
		t.Run(signal.String(), func(t *testing.T) {
			// The command writes more than this pipe holds, and no context ends a write.
			reader, writer, err := os.Pipe()
			must(t, err)
			defer func() { _, _ = reader.Close(), writer.Close() }()
			_, err = unix.FcntlInt(writer.Fd(), unix.F_SETPIPE_SZ, 4096)
			must(t, err)
			ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
			defer cancel()
			cmd := exec.CommandContext(ctx, os.Args[0], "completion", "bash")
			cmd.Env, cmd.Stdout = append(os.Environ(), runMainVariable+"=1"), writer
			must(t, cmd.Start())
			_, err = reader.Read(make([]byte, 1))
			must(t, err)

			go func() {
				for cmd.Process.Signal(signal) == nil {
					time.Sleep(100 * time.Millisecond)
				}
			}()
			err = cmd.Wait()
			if cmd.ProcessState.ExitCode() != want {
				t.Errorf("it ended with %v, want status %d", err, want)
			}
		})
	}
}
