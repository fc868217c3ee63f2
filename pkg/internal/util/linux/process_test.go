package linux

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestReusedPIDIsLeftAlone(t *testing.T) {
	process := FindProcess(startSleep(t).Process.Pid)
	for _, other := range []Process{{}, {PID: process.PID, Start: "0"}} {
		testutil.NoError(t, other.Stop(t.Context()))
		if other.Alive() || !process.Alive() {
			t.Errorf("%+v was taken for %+v", other, process)
		}
	}
}

func TestStoppedProcessIsNotWaitingForCPUAndIsKilled(t *testing.T) {
	cmd := startSleep(t)
	process := FindProcess(cmd.Process.Pid)
	testutil.NoError(t, cmd.Process.Signal(syscall.SIGSTOP))
	_, err := syscall.Wait4(process.PID, nil, syscall.WUNTRACED, nil)
	testutil.NoError(t, err)
	if process.WaitingForCPU() || !FindProcess(os.Getpid()).WaitingForCPU() {
		t.Error("a stopped process wants no CPU, and a running one does")
	}
	testutil.NoError(t, process.Stop(t.Context()))
	if err := cmd.Wait(); fmt.Sprint(err) != "signal: killed" {
		t.Errorf("it ended with %v", err)
	}
}

// Start is stored, and compared between builds.
func TestStartIsTheKernelsDecimalText(t *testing.T) {
	pid := startSleep(t).Process.Pid
	stat := testutil.Must(os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)))
	if got, want := FindProcess(pid).Start, strings.Fields(string(stat))[21]; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func startSleep(t *testing.T) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), "sleep", "600")
	testutil.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	return cmd
}
