package runner

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/kubeletconfig"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/seat"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/linux"
)

const (
	// Both are on tmpfs, so that a full disk cannot keep a kubelet from starting.
	configFile = nodestate.RunDir + "/kubelet-config.json"
	lockFile   = nodestate.RunDir + "/kubelet.lock"

	hostPath  = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	startPoll = 15 * time.Millisecond
)

// kubeletProcess is one run of a kubelet.
type kubeletProcess struct {
	term    seat.Instant
	process linux.Process
	// events carries at most Answered, then Exited.
	events chan seat.Event
}

// kubeletFlags returns the kubelet's arguments for a revision. The node's own flags come last, so that they take precedence.
func kubeletFlags(settings nodestate.Settings, runs nodestate.Revision) []string {
	own := []string{"--config=" + configFile, "--lock-file=" + lockFile}
	given := kubeletconfig.Settings{Flags: runs.Args, Config: runs.Config}
	if settings.Adopted() {
		// The node's name and kubeconfig are among the revision's flags. The label applies only if the Node is registered again.
		return slices.Concat(given.FlagsWithDefaults(settings.Adoption.Flags), own, []string{"--node-labels=" + names.AdoptedLabel + "=true"})
	}
	own = append(own,
		"--kubeconfig="+nodestate.KubeletKubeconfig,
		"--hostname-override="+settings.Name,
		"--node-ip="+strings.Join(settings.Addresses, ","),
	)
	var taints []string
	for _, taint := range settings.Taints {
		taints = append(taints, taint.ToString())
	}
	if len(taints) > 0 {
		own = append(own, "--register-with-taints="+strings.Join(taints, ","))
	}
	return slices.Concat(given.FlagsWithDefaults(nil), own)
}

// startKubelet starts a kubelet that is killed if this process dies. Its events say when it first answers, and when it exits.
func startKubelet(ctx context.Context, term seat.Instant, path string, args, env []string, output *logWriter) (*kubeletProcess, error) {
	// The seat, not a context, decides when a kubelet ends.
	cmd := exec.CommandContext(context.WithoutCancel(ctx), path, args...)
	cmd.Dir, cmd.Env = string(filepath.Separator), env
	var tail linux.Tail
	cmd.Stdout = io.MultiWriter(&tail, output)
	cmd.Stderr = cmd.Stdout
	// A mount helper that outlives the kubelet keeps its pipe open.
	cmd.WaitDelay = 50 * time.Millisecond
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}

	k := &kubeletProcess{term: term, events: make(chan seat.Event, 2)}
	started := make(chan error)
	go func() {
		// Pdeathsig fires when the forking thread ends, so that thread is held until the kubelet exits.
		runtime.LockOSThread()
		if err := cmd.Start(); err != nil {
			started <- err
			return
		}
		k.process = linux.FindProcess(cmd.Process.Pid)
		started <- nil
		alive, exited := context.WithCancel(ctx)
		go k.reportWhenHealthy(alive)
		_ = cmd.Wait() // ProcessState holds the result
		exited()
		detail := fmt.Sprintf("exited (%s)", cmd.ProcessState)
		if cmd.ProcessState.Exited() {
			detail += ": " + lastLogLine(&tail)
		}
		k.events <- seat.Event{Type: seat.Exited, Term: term, Detail: detail, FromOutside: endedFromOutside(cmd.ProcessState)}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return k, nil
}

// endedFromOutside reports whether a kubelet was killed, or was asked to stop. Only then does it exit with success.
func endedFromOutside(ended *os.ProcessState) bool {
	status, _ := ended.Sys().(syscall.WaitStatus)
	return ended.Success() || status.Signaled() && status.Signal() == syscall.SIGKILL
}

// reportWhenHealthy polls the kubelet's health endpoint, and sends one event when it first answers.
func (k *kubeletProcess) reportWhenHealthy(ctx context.Context) {
	probe := nodestate.NewKubeletProbe()
	defer probe.Close()
	for ; ctx.Err() == nil; time.Sleep(startPoll) {
		if probe.Check(ctx) == nil {
			k.events <- seat.Event{Type: seat.BecameHealthy, Term: k.term}
			return
		}
	}
}

// placementFile records the settings under which the CPU and memory managers' state was written.
const placementFile = nodestate.StateDir + "/placement"

// clearStaleManagerState removes the state files of the CPU and memory managers if they were written under other
// settings. They would keep this kubelet from starting, whether it is the new one or the fallback.
func clearStaleManagerState(path, root string, runs nodestate.Revision) error {
	placement := []byte(kubeletconfig.ResourceManagerSettings(runs.Args, runs.Config))
	// With no record, this is the node's first kubelet under bootlet, and the state is its own.
	if before, err := os.ReadFile(path); err == nil && !bytes.Equal(before, placement) {
		for _, name := range []string{"cpu_manager_state", "memory_manager_state"} {
			if err := fsutil.Remove(filepath.Join(root, name)); err != nil {
				return err
			}
		}
	}
	return fsutil.WriteFile(path, placement, 0o600)
}
