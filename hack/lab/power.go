package lab

import (
	"context"
	"fmt"
	"net"
	"os"
	"strconv"
	"syscall"
	"time"
)

func (n *Node) supervisor() daemon { return daemon(n.path("supervisor")) }

// On reports whether the node has power.
func (n *Node) On() bool { return n.supervisor().running() }

// Boot powers the node on unless it is, and returns when its runtime is up. For a bare node, it waits for systemd.
func (n *Node) Boot(ctx context.Context) error {
	if err := n.PowerOn(ctx); err != nil {
		return err
	}
	return Poll(ctx, n.Name+" to boot", 4*time.Minute, func(ctx context.Context) error {
		if !n.On() {
			return n.supervisor().exited()
		}
		if n.Bare {
			_, err := n.Output(ctx, nil, "systemctl", "is-active", "multi-user.target")
			return err
		}
		if !n.VM {
			if err := n.dialRuntime(ctx); err != nil {
				return err
			}
		}
		_, err := n.Output(ctx, nil, "crictl", "--timeout", "1m", "version")
		return err
	})
}

// dialRuntime is far cheaper than running crictl.
func (n *Node) dialRuntime(ctx context.Context) error {
	pid, err := n.initPID()
	if err != nil {
		return err
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unix", fmt.Sprintf("/proc/%d/root/run/containerd/containerd.sock", pid))
	if err != nil {
		return err
	}
	return conn.Close()
}

// PowerOn is Boot without the wait.
func (n *Node) PowerOn(ctx context.Context) error {
	return n.lab.locked(ctx, func() error {
		if n.On() {
			return nil
		}
		if _, err := n.lab.Node(n.Name); err != nil {
			return err
		}
		if err := n.Cut(ctx); err != nil {
			return err
		}
		// The network is gone if the machine itself has rebooted.
		if !n.lab.holder().running() {
			if err := n.lab.startShared(ctx); err != nil {
				return err
			}
		}
		if err := n.filterAddresses(ctx); err != nil {
			return err
		}
		// The disk is mounted only in the supervisor's namespace, so the mount
		// and its loop device cannot outlive the node.
		return n.supervisor().start(ctx, syscall.CLONE_NEWNS, n.lab.program("lab"), "supervise", n.Name)
	})
}

// Cut cuts the node's power. Writes that it has not synced are lost.
func (n *Node) Cut(ctx context.Context) error {
	if err := n.supervisor().stop(ctx, syscall.SIGTERM); err != nil {
		return err
	}
	// A supervisor that was killed has left the node running.
	if err := n.sweep(ctx); err != nil {
		return err
	}
	return n.waitDetached(ctx)
}

// Shutdown asks the node's systemd to power off, and waits until it has.
func (n *Node) Shutdown(ctx context.Context) error {
	if !n.On() {
		return nil
	}
	if n.VM {
		_, _ = n.Output(ctx, nil, "systemctl", "poweroff") // it may end with the VM
		return n.supervisor().wait(ctx, 5*time.Minute)
	}
	pid, err := n.initPID()
	if err != nil {
		return err
	}
	const startPoweroffTarget = syscall.Signal(34 + 4) // SIGRTMIN+4
	if err := syscall.Kill(pid, startPoweroffTarget); err != nil {
		return err
	}
	return n.supervisor().wait(ctx, 5*time.Minute)
}

func (n *Node) initPID() (int, error) {
	if n.VM {
		return 0, fmt.Errorf("%s is a VM, whose processes and files this machine cannot see", n.Name)
	}
	text, err := os.ReadFile(n.path(initFile))
	if err != nil {
		return 0, fmt.Errorf("%s has not started: %w", n.Name, err)
	}
	return strconv.Atoi(string(text))
}

// ProcDir is the node's /proc as this machine sees it, until the node next loses power.
func (n *Node) ProcDir() (string, error) {
	pid, err := n.initPID()
	return fmt.Sprintf("/proc/%d/root/proc", pid), err
}
