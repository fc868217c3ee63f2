package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// A daemon is a process that outlives its starter. The value is the path of
// its .pid and .log files, without the extension.
type daemon string

func (d daemon) start(ctx context.Context, cloneFlags uintptr, args ...string) error {
	log, err := os.OpenFile(string(d)+".log", os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.CommandContext(context.WithoutCancel(ctx), args[0], args[1:]...)
	cmd.Dir = "/"
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Unshareflags: cloneFlags}
	if err := cmd.Start(); err != nil {
		return err
	}
	pid := cmd.Process.Pid
	record := fmt.Sprintf("%d %s", pid, identity(pid))
	go func() { _ = cmd.Wait() }()
	if err := os.WriteFile(string(d)+".pid", []byte(record), 0o600); err != nil {
		return errors.Join(err, cmd.Process.Kill())
	}
	return nil
}

// pid returns the daemon's process, or 0 if it is not running.
func (d daemon) pid() int {
	record, _ := os.ReadFile(string(d) + ".pid")
	number, want, _ := strings.Cut(string(record), " ")
	pid, err := strconv.Atoi(number)
	if err != nil || want == "" || identity(pid) != want {
		return 0
	}
	return pid
}

func (d daemon) running() bool { return d.pid() != 0 }

func (d daemon) stop(ctx context.Context, signal syscall.Signal) error {
	if pid := d.pid(); pid != 0 {
		if err := syscall.Kill(pid, signal); err != nil && !errors.Is(err, syscall.ESRCH) {
			return err
		}
	}
	return d.wait(ctx, time.Minute)
}

func (d daemon) wait(ctx context.Context, timeout time.Duration) error {
	return Poll(ctx, string(d)+" to exit", timeout, func(context.Context) error {
		if pid := d.pid(); pid != 0 {
			return fmt.Errorf("process %d is running", pid)
		}
		return nil
	})
}

// exited explains why a daemon that should be running is not.
func (d daemon) exited() error {
	log, _ := os.ReadFile(string(d) + ".log")
	lines := strings.Split(strings.TrimSpace(string(log)), "\n")
	return finalError{fmt.Errorf("it exited; %s.log ends:\n%s", d, strings.Join(lines[max(0, len(lines)-10):], "\n"))}
}

// identity tells a living process from any other that has or had its number.
// It is empty for a dead one.
func identity(pid int) string {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return ""
	}
	const state, startTime = 0, 19 // counted from the end of the command's name
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	if len(fields) <= startTime || fields[state] == "Z" {
		return ""
	}
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return fields[startTime] + "@" + strings.TrimSpace(string(boot))
}

// run runs a program on this machine, and puts its output in any error.
func run(ctx context.Context, args ...string) error {
	if out, err := exec.CommandContext(ctx, args[0], args[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", strings.Join(args, " "), err, strings.TrimSpace(string(out)))
	}
	return nil
}
