package adopt

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/api/kubeletconfig"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/versions"
	"github.com/bootlet/bootlet/pkg/internal/artifact/store"
	"github.com/bootlet/bootlet/pkg/internal/util/cmdline"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

// kubelet is a kubelet that runs on the host, or that the host's files would start.
type kubelet struct {
	nodestate.HostKubelet
	// binary is a path from which its binary can be read.
	binary, version string
	configFiles     []string
}

// readKubelet describes the kubelet that a command would start. On an error it still returns all that it could read.
func readKubelet(binary string, flags cmdline.Flags, env map[string]string) (kubelet, error) {
	k := kubelet{binary: binary}
	k.Flags = flags.WithoutConfig()
	k.Env = kubeletEnvironment(env)
	var binaryErr, configErr error
	k.SHA256, binaryErr = fsutil.SHA256(binary)
	k.Config, k.configFiles, configErr = kubeletconfig.Load(flags)
	return k, errors.Join(binaryErr, configErr)
}

// readKubelet describes the kubelet that the unit would start without bootlet.
func (u unit) readKubelet() (kubelet, error) { return readKubelet(u.binaryPath(), u.flags, u.env) }

// runningKubelet describes a kubelet process. It reads the binary through /proc, since the file may have been replaced.
func runningKubelet(pid int) (kubelet, error) {
	environ, err := os.ReadFile(procPath(pid, "environ"))
	command := commandOf(pid)
	if err != nil || len(command) == 0 {
		return kubelet{}, errors.Join(errors.New("the kubelet has just ended: see 'journalctl -u kubelet'"), err)
	}
	env := map[string]string{}
	setVariables(env, strings.Split(string(environ), "\x00"))
	return readKubelet(procPath(pid, "exe"), command[1:], env)
}

func procPath(pid int, name string) string { return fmt.Sprintf("/proc/%d/%s", pid, name) }

// commandOf returns a process's command line, or nil if the process is gone.
func commandOf(pid int) []string {
	line, _ := os.ReadFile(procPath(pid, "cmdline"))
	if len(line) == 0 {
		return nil
	}
	return strings.Split(strings.TrimSuffix(string(line), "\x00"), "\x00")
}

func programOf(pid int) string { return append(commandOf(pid), "")[0] }

// kubeletEnvironment returns env as sorted NAME=value entries, without the variables that systemd sets for one run of a
// unit, or that only carry flags.
func kubeletEnvironment(env map[string]string) []string {
	ignored := []string{
		"INVOCATION_ID", "JOURNAL_STREAM", "SYSTEMD_EXEC_PID", "NOTIFY_SOCKET", "WATCHDOG_", "LISTEN_", "MEMORY_PRESSURE_", "KUBELET_",
	}
	var kept []string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if !slices.ContainsFunc(ignored, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
			kept = append(kept, name+"="+env[name])
		}
	}
	return kept
}

// readVersion sets k.version from --version, and fails if it is unsupported.
// It runs the binary by its descriptor, so that the process is not named like a second kubelet.
func (k *kubelet) readVersion(ctx context.Context) error {
	file, err := os.Open(k.binary)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, "/proc/self/fd/3", "--version")
	cmd.ExtraFiles = []*os.File{file}
	out, err := cmd.Output()
	version, ok := strings.CutPrefix(strings.TrimSpace(string(out)), "Kubernetes v")
	if err != nil || !ok {
		return errors.Join(fmt.Errorf("%s is no kubelet: its --version prints %.80q", k.binary, out), err)
	}
	k.version = version
	release, _, _ := strings.Cut(version, "+")
	if _, err := versions.ForVersion(release); err != nil {
		return fmt.Errorf("the kubelet's %w", err)
	}
	return nil
}

func (k kubelet) revision() nodestate.Revision {
	return nodestate.Revision{Version: k.version, SHA256: k.SHA256, Args: k.Flags, Config: k.Config}
}

// addToStore copies the binary into the node's store. It fails if the binary has changed since it was checked.
func (k kubelet) addToStore(node nodestate.Node) error {
	file, err := os.Open(k.binary)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	binaries := store.New(node.StateDirs())
	if _, err := binaries.Add(file, k.SHA256); err != nil {
		return err
	}
	return binaries.Replicate(k.SHA256)
}
