package selfupgrade

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/artifact/allowlist"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/cmdline"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// maxOutput is how much of what a candidate prints is kept.
const maxOutput = 1024

// SelfCheck reads what this bootlet would need to bring the node up, and prints the node's name. It changes nothing.
func SelfCheck(ctx context.Context, node nodestate.Node, out io.Writer) error {
	o, err := newObserver(node, "")
	if err != nil {
		return err
	}
	defer o.runtime.Close()
	_, checkpointErr := o.node.ProvenKubeletsFile().Read()
	_, kubeconfigErr := kube.Client(o.node.Path(nodestate.KubeletKubeconfig))
	var serversErr error
	if !o.settings.Adopted() {
		_, serversErr = o.node.ServersFile().Read()
	}
	if err := errors.Join(checkpointErr, kubeconfigErr, serversErr, o.runtime.Ping(ctx)); err != nil {
		return err
	}
	_, err = fmt.Fprintln(out, o.settings.Name)
	return err
}

// buildChecker runs commands of the new build that change nothing on the node.
type buildChecker struct {
	candidate, previous string
	// dir holds its scratch files.
	dir     string
	timeout time.Duration
}

// checkCommands checks the new build's architecture, and runs its self-check, with-env and launch commands. The
// control plane and checkpoints start through the last two, and no trial restarts their containers. The program
// that they start here is the previous build's version command.
func (x buildChecker) checkCommands(ctx context.Context, nodeName string) error {
	if err := checkArch(x.candidate); err != nil {
		return err
	}
	version, err := x.run(ctx, x.previous, "version")
	if err != nil {
		return fmt.Errorf("the previous bootlet does not tell its version: %w", err)
	}
	envFile, component := filepath.Join(x.dir, "env.json"), filepath.Join(x.dir, names.Scheduler)
	env, err := json.Marshal(cmdline.Env{{Name: "COMMAND", Value: "version"}})
	if err = errors.Join(err, os.WriteFile(envFile, env, 0o600), os.Symlink(x.previous, component)); err != nil {
		return err
	}
	for _, test := range []struct {
		args []string
		want string
	}{
		{[]string{"internal", SelfCheckCommand}, nodeName},
		{[]string{"internal", "with-env", envFile, "--", x.previous, "$(COMMAND)"}, version},
		{[]string{"internal", "launch", "--", component, "version"}, version},
	} {
		got, err := x.run(ctx, x.candidate, test.args...)
		if err == nil && got != test.want {
			err = fmt.Errorf("it prints %.80q, not %q", got, test.want)
		}
		if err != nil {
			return fmt.Errorf("its %s failed: %w", test.args[1], err)
		}
	}
	return nil
}

// checkArch refuses a build for another architecture, with a fix that names bootlet and not the kubelet.
func checkArch(path string) error {
	err := allowlist.CheckArch(path, runtime.GOARCH)
	if mismatch, ok := errors.AsType[*hint.Error](err); ok {
		return hint.Wrap(mismatch.Cause).Fix("use a bootlet for linux/%s", runtime.GOARCH)
	}
	return err
}

// run runs a program with a timeout, and returns the beginning of its output. An error includes the beginning of
// its stderr, where a panic names its cause.
func (x buildChecker) run(ctx context.Context, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, x.timeout)
	defer cancel()
	var stdout, stderr headBuffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	cmd.WaitDelay = time.Second
	if err := cmd.Run(); err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return "", fmt.Errorf("it did not end in %s", x.timeout)
	} else if err != nil {
		return "", fmt.Errorf("%w\n  %s", err, stderr.String())
	}
	return stdout.String(), nil
}

// headBuffer keeps the first maxOutput bytes that are written to it.
type headBuffer []byte

func (h *headBuffer) Write(chunk []byte) (int, error) {
	*h = append(*h, chunk[:min(len(chunk), maxOutput-len(*h))]...)
	return len(chunk), nil
}

func (h *headBuffer) String() string { return strings.TrimSpace(strings.ToValidUTF8(string(*h), "")) }
