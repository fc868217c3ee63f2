package adopt

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/artifact/store"
	"github.com/bootlet/bootlet/pkg/internal/system/systemd"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

// An eject writes these files if the host's own describe another kubelet than the running one, so that the kubelet does not change.
// The host's own files are not edited: they belong to its package manager and kubeadm.
const (
	overrideDir    = "/opt/kubelet-ejected"
	overrideBinary = overrideDir + "/kubelet"
	overrideConfig = overrideDir + "/config.json"
	// overrideDropIn sorts before bootlet's own drop-in, so it has no effect while that one sets the command.
	overrideDropIn = "/etc/systemd/system/" + nodestate.KubeletUnit + ".d/zz-at-eject.conf"

	removeOverridesCommand = "rm -r " + overrideDropIn + " " + overrideDir + "; systemctl daemon-reload; systemctl restart kubelet"
)

// planOverrides finds the parts of a revision that differ from the host's files, and warns that they will be overridden.
func (e *ejection) planOverrides(revision nodestate.Revision) {
	files, _ := e.unit.readKubelet() // what cannot be read differs
	e.revision = revision
	running := nodestate.HostKubelet{SHA256: revision.SHA256, Flags: revision.Args, Config: revision.Config, Env: files.Env}
	e.overrides = findDrift(running, files.HostKubelet)
	if e.overrides.found() {
		e.warn(fmt.Sprintf("the host's files differ from the kubelet %s that is running, so %s keeps its %s\n"+
			"upgrades of those have no effect until you run: %s", revision.Version, overrideDropIn, e.overrides, removeOverridesCommand))
	}
}

// overrideCommand returns the ExecStart of the override drop-in: the host's own command, with only the overridden parts replaced.
func overrideCommand(u unit, revision nodestate.Revision, overrides drift) string {
	program := u.program
	if overrides.binary {
		program = overrideBinary
	}
	var flags []string
	words := []string{quoteWord(program), u.arguments}
	if len(overrides.flags) > 0 {
		words = words[:1]
		flags = slices.Clone(revision.Args)
		for _, name := range []string{"config", "config-dir"} {
			if value, given := u.flags.Get(name); given && !overrides.config {
				flags = append(flags, "--"+name+"="+value)
			}
		}
	}
	if overrides.config {
		flags = append(flags, "--config="+overrideConfig, "--config-dir=")
	}
	for _, flag := range flags {
		words = append(words, quoteWord(flag))
	}
	return strings.Join(words, " ")
}

// writeOverrides writes the binary, config and drop-in that planOverrides chose, or removes them if none is needed.
// They take effect when systemd next reloads.
func (e *ejection) writeOverrides() error {
	if !e.overrides.found() {
		return errors.Join(fsutil.Remove(overrideDropIn), os.RemoveAll(overrideDir))
	}
	if e.overrides.binary {
		path, err := store.New(e.node.StateDirs()).Path(e.revision.SHA256)
		if err != nil {
			return err
		}
		if err := fsutil.CopyFile(path, overrideBinary, 0o755); err != nil {
			return err
		}
	}
	if e.overrides.config {
		if err := fsutil.WriteFile(overrideConfig, e.revision.Config, 0o600); err != nil {
			return err
		}
	}
	text := fmt.Sprintf("# Left by `bootlet eject`, to keep kubelet %s as it was running. To use the host's own files:\n"+
		"#   %s\n[Service]\nExecStart=\nExecStart=%s\n",
		e.revision.Version, removeOverridesCommand, overrideCommand(e.unit, e.revision, e.overrides))
	return errors.Join(fsutil.MkdirAll(overrideDir, 0o755), fsutil.WriteFile(overrideDropIn, []byte(text), 0o644))
}

// removeOverrides deletes what an eject has left. The node is under bootlet again, and runs the kubelet from the store.
func removeOverrides(ctx context.Context) error {
	if fsutil.Exists(overrideDropIn) {
		if err := errors.Join(fsutil.Remove(overrideDropIn), systemd.Reload(ctx)); err != nil {
			return err
		}
	}
	return os.RemoveAll(overrideDir)
}
