package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"github.com/bootlet/bootlet/hack/lab"
)

// timeReplacement signals the kubelet, and times until another is healthy.
func timeReplacement(ctx context.Context, signal syscall.Signal) (time.Duration, error) {
	old, err := findKubelet()
	if err != nil {
		return 0, err
	}
	start := time.Now()
	if err := syscall.Kill(old.PID, signal); err != nil {
		return 0, err
	}
	if err := awaitHealthy(ctx); err != nil {
		return 0, err
	}
	took := time.Since(start)
	next, err := findKubelet()
	if err == nil && next.PID == old.PID {
		err = errors.New("the signalled kubelet answered")
	}
	return took, err
}

// timeBareStart runs the kubelet's own command line with nothing around it,
// and times from exec to healthy.
func timeBareStart(ctx context.Context) (took time.Duration, err error) {
	old, err := findKubelet()
	if err != nil {
		return 0, err
	}
	args, err := old.CmdLine()
	if err != nil {
		return 0, err
	}
	if err := exec.CommandContext(ctx, "systemctl", "stop", "kubelet").Run(); err != nil {
		return 0, err
	}
	kubelet := exec.CommandContext(ctx, args[0], args[1:]...)
	start := time.Now()
	if err := kubelet.Start(); err != nil {
		return 0, err
	}
	err = awaitHealthy(ctx)
	took = time.Since(start)
	_ = kubelet.Process.Kill()
	_ = kubelet.Wait()
	return took, errors.Join(err, exec.CommandContext(ctx, "systemctl", "start", "kubelet").Run())
}

// timeRestart stops kubelet.service, and times from the unit's start until its kubelet is healthy.
func timeRestart(ctx context.Context) (time.Duration, error) {
	if err := exec.CommandContext(ctx, "systemctl", "stop", "kubelet").Run(); err != nil {
		return 0, err
	}
	start := time.Now()
	if err := exec.CommandContext(ctx, "systemctl", "start", "kubelet").Run(); err != nil {
		return 0, err
	}
	err := awaitHealthy(ctx)
	return time.Since(start), err
}

func findKubelet() (procfs.Proc, error) {
	all, err := procfs.AllProcs()
	if err != nil {
		return procfs.Proc{}, err
	}
	kubelets := slices.DeleteFunc(all, func(p procfs.Proc) bool {
		stat, err := p.Stat()
		// A kubelet's child has its name between fork and exec, but only one thread.
		return err != nil || stat.Comm != "kubelet" || stat.NumThreads == 1
	})
	if len(kubelets) != 1 {
		return procfs.Proc{}, fmt.Errorf("%d kubelets are running", len(kubelets))
	}
	return kubelets[0], nil
}

func awaitHealthy(ctx context.Context) error {
	client := &http.Client{Timeout: time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	return lab.PollEvery(ctx, "a healthy kubelet", waitTimeout, 5*time.Millisecond, func(ctx context.Context) error {
		_, err := get(ctx, client, "http://127.0.0.1:10248/healthz")
		return err
	})
}
