package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/vishvananda/netlink"
)

// runVM returns when the VM powers off, or its power is cut. It reboots by itself.
func (n *Node) runVM(power context.Context) error {
	ctx := context.WithoutCancel(power)
	if err := n.withDisk(ctx, func(string) error { return nil }); err != nil {
		return err
	}
	// AVX and mitigations are slow to emulate: without them, programs start in two thirds of the time.
	boot := fmt.Sprintf("root=/dev/nvme0n1 rw console=ttyS0 quiet mitigations=off systemd.setenv=LAB_ADDRESS=%s systemd.setenv=LAB_GATEWAY=%s",
		n.IP(), n.Gateway())
	qemu := n.lab.NetworkCommand(power, "qemu-system-x86_64", "-accel", "tcg,thread=multi", "-cpu", "Nehalem", "-smp", "2", "-m", "4G",
		"-nodefaults", "-display", "none", "-serial", "stdio", "-kernel", n.lab.part(n.diskPart(), "vmlinuz"), "-append", boot,
		"-drive", "id=disk,if=none,format=raw,file="+strings.ReplaceAll(n.path(diskFile), ",", ",,"), "-device", "nvme,drive=disk,serial=lab",
		"-netdev", "tap,id=link,script=no,downscript=no,ifname="+n.port(),
		"-device", "virtio-net-pci,romfile=,netdev=link,mac="+mac(n.Number).String())
	qemu.Stdout, qemu.Stderr = os.Stdout, os.Stderr
	// The death signal follows the thread that forked.
	runtime.LockOSThread()
	qemu.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := qemu.Start(); err != nil {
		return err
	}
	err := Poll(power, "the VM's link", time.Minute, func(context.Context) error {
		return n.lab.inNetwork(func() error {
			tap, err := netlink.LinkByName(n.port())
			if err != nil {
				return err
			}
			return errors.Join(netlink.LinkSetARPOff(tap), n.patch(), netlink.LinkSetUp(tap))
		})
	})
	if err != nil {
		return errors.Join(err, qemu.Process.Kill(), qemu.Wait())
	}
	waitErr := qemu.Wait()
	if power.Err() == nil {
		return waitErr
	}
	return nil
}

// vmCommand goes by the VM's network, and so fails while that is partitioned.
func (n *Node) vmCommand(ctx context.Context, terminal bool, environment, args []string) *exec.Cmd {
	words := slices.Concat([]string{"env", "PATH=" + nodePath}, environment, args)
	for i, word := range words {
		words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	ssh := []string{"ssh", "-F", "none", "-T"}
	if terminal {
		ssh = append(ssh, "-t")
	}
	for _, option := range []string{
		"StrictHostKeyChecking=no", "UserKnownHostsFile=/dev/null", "PubkeyAuthentication=no", "BatchMode=yes",
		"LogLevel=error", "ConnectTimeout=30", "ServerAliveInterval=15",
	} {
		ssh = append(ssh, "-o", option)
	}
	return n.lab.NetworkCommand(ctx, append(ssh, "root@"+n.IP().String(), strings.Join(words, " "))...)
}

// NetworkCommand runs in the lab's network.
func (l *Lab) NetworkCommand(ctx context.Context, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, "nsenter", append([]string{fmt.Sprintf("--net=/proc/%d/ns/net", l.holder().pid())}, args...)...)
}
