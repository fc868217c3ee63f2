package runner

import (
	"context"
	"fmt"
	"io"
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
	"github.com/bootlet/bootlet/pkg/internal/util/linux"
)

const (
	// Both are on tmpfs, so that a full disk cannot keep a kubelet from starting.
	configFile = nodestate.RunDir + "/kubelet-config.json"
	lockFile   = nodestate.RunDir + "/kubelet.lock"

	hostPath  = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	startPoll = 15 * time.Millisecond
)

// kubelet is one run of a kubelet.
type kubelet struct {
	tenure  seat.Instant
	process linux.Process
	// news carries at most Answered, then Exited.
	news chan seat.News
}

// flags puts the node's own last, where they win.
func flags(settings nodestate.Settings, runs nodestate.Revision) []string {
	own := []string{"--config=" + configFile, "--lock-file=" + lockFile}
	given := kubeletconfig.Settings{Flags: runs.Args, Config: runs.Config}
	if settings.Adopted() {
		// Its identity is among the revision's flags. The label counts only if its Node is made anew.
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

func startKubelet(ctx context.Context, tenure seat.Instant, path string, args, env []string, output *output) (*kubelet, error) {
	// The seat, not a context, decides when a kubelet ends.
	cmd := exec.CommandContext(context.WithoutCancel(ctx), path, args...)
	cmd.Dir, cmd.Env = string(filepath.Separator), env
	var tail linux.Tail
	cmd.Stdout = io.MultiWriter(&tail, output)
	cmd.Stderr = cmd.Stdout
	// A mount helper that outlives the kubelet keeps its pipe open.
	cmd.WaitDelay = 50 * time.Millisecond
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}

	k := &kubelet{tenure: tenure, news: make(chan seat.News, 2)}
	started := make(chan error)
	go func() {
		// The death signal follows the thread that forked, so that thread is kept.
		runtime.LockOSThread()
		if err := cmd.Start(); err != nil {
			started <- err
			return
		}
		k.process = linux.FindProcess(cmd.Process.Pid)
		started <- nil
		alive, exited := context.WithCancel(ctx)
		go k.awaitHealth(alive)
		_ = cmd.Wait() // ProcessState tells
		exited()
		detail := fmt.Sprintf("exited (%s)", cmd.ProcessState)
		if cmd.ProcessState.Exited() {
			detail += ": " + lastLogLine(&tail)
		}
		k.news <- seat.News{Event: seat.Exited, Tenure: tenure, Detail: detail}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return k, nil
}

func (k *kubelet) awaitHealth(ctx context.Context) {
	probe := nodestate.NewKubeletProbe()
	defer probe.Close()
	for ; ctx.Err() == nil; time.Sleep(startPoll) {
		if probe.Check(ctx) == nil {
			k.news <- seat.News{Event: seat.Answered, Tenure: k.tenure}
			return
		}
	}
}
