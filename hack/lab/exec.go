package lab

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	// AdminKubeconfig is where a control-plane node keeps its administrator's credential.
	AdminKubeconfig = "/etc/kubernetes/admin.conf"
	bootletPath     = "/usr/local/bin/bootlet"
	nodePath        = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
)

// Command returns a command that runs as root in the node's namespaces and
// cgroups. Its environment points kubectl at the node's cluster, and bootlet at
// the lab's file server.
func (n *Node) Command(ctx context.Context, args ...string) *exec.Cmd {
	return n.command(ctx, false, args)
}

// TerminalCommand is Command on a pseudo-terminal. Its streams must be a terminal.
func (n *Node) TerminalCommand(ctx context.Context, args ...string) *exec.Cmd {
	return n.command(ctx, true, args)
}

func (n *Node) command(ctx context.Context, terminal bool, args []string) *exec.Cmd {
	environment := []string{
		"HOME=/root",
		"KUBECONFIG=" + AdminKubeconfig,
		"BOOTLET_KUBERNETES_VERSION=" + DefaultVersion(),
		"BOOTLET_RELEASE_URL=" + n.FilesURL() + "/release",
		"BOOTLET_CNI_RELEASE_URL=" + n.FilesURL() + "/cni",
		"BOOTLET_CONTAINERD_RELEASE_URL=" + n.FilesURL() + "/containerd",
		"BOOTLET_RUNC_RELEASE_URL=" + n.FilesURL() + "/runc",
	}
	flags := []string{"exec", "--cwd", "/root"}
	if terminal {
		environment, flags = append(environment, "TERM="+os.Getenv("TERM")), append(flags, "--tty")
	}
	for _, variable := range environment {
		flags = append(flags, "--env", variable)
	}
	cmd := n.runc(ctx, slices.Concat(flags, []string{n.cgroup()}, args)...)
	if n.VM {
		cmd = n.vmCommand(ctx, terminal, environment, args)
	}
	// runc passes SIGTERM on. SIGKILL would leave the command running.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 5 * time.Second
	if !n.On() {
		cmd.Err = fmt.Errorf("%s is off: `lab boot %[1]s` starts it", n.Name)
	}
	return cmd
}

// Output runs a command and returns its standard output. An error holds the
// command and all that it printed.
func (n *Node) Output(ctx context.Context, stdin io.Reader, args ...string) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd := n.Command(ctx, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, &stdout, &stderr
	err := cmd.Run()
	if err != nil {
		err = fmt.Errorf("%s: %s: %w\n%s", n.Name, strings.Join(args, " "), err, strings.TrimSpace(stdout.String()+stderr.String()))
	}
	return stdout.String(), err
}
