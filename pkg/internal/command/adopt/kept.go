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

// What an eject keeps where the host's files describe another kubelet than the one that was running.
// The host's own files stay as they are: they are its package manager's and kubeadm's.
const (
	keptDir    = "/opt/kubelet-ejected"
	keptBinary = keptDir + "/kubelet"
	keptConfig = keptDir + "/config.json"
	// keptDropIn sorts before bootlet's own, so it has no effect while that sets the command.
	keptDropIn = "/etc/systemd/system/" + nodestate.KubeletUnit + ".d/zz-at-eject.conf"

	releaseKept = "rm -r " + keptDropIn + " " + keptDir + "; systemctl daemon-reload; systemctl restart kubelet"
)

// planKept finds the parts of a revision that the host's files do not have.
func (e *ejection) planKept(runs nodestate.Revision) {
	files, _ := e.unit.kubelet() // what cannot be read differs
	e.runs = runs
	e.kept = compare(nodestate.HostKubelet{SHA256: runs.SHA256, Flags: runs.Args, Config: runs.Config, Env: files.Env}, files.HostKubelet)
	if e.kept.any() {
		e.warn(fmt.Sprintf("the host's files differ from the kubelet %s that is running, so %s keeps its %s\n"+
			"upgrades of those have no effect until you run: %s", runs.Version, keptDropIn, e.kept, releaseKept))
	}
}

// keptCommand is the host's own command, changed no more than it must be.
func keptCommand(u unit, runs nodestate.Revision, kept drift) string {
	program := u.program
	if kept.binary {
		program = keptBinary
	}
	var flags []string
	words := []string{quoteWord(program), u.arguments}
	if len(kept.flags) > 0 {
		words, flags = words[:1], slices.Clone(runs.Args)
		for _, name := range []string{"config", "config-dir"} {
			if value, given := u.flags.Get(name); given && !kept.config {
				flags = append(flags, "--"+name+"="+value)
			}
		}
	}
	if kept.config {
		flags = append(flags, "--config="+keptConfig, "--config-dir=")
	}
	for _, flag := range flags {
		words = append(words, quoteWord(flag))
	}
	return strings.Join(words, " ")
}

// keep writes what planKept found. It takes effect at the next reload.
func (e *ejection) keep() error {
	if !e.kept.any() {
		return errors.Join(fsutil.Remove(keptDropIn), os.RemoveAll(keptDir))
	}
	if e.kept.binary {
		path, err := store.New(e.node.StateDirs()).Path(e.runs.SHA256)
		if err != nil {
			return err
		}
		binary, err := os.Open(path)
		if err != nil {
			return err
		}
		if err := errors.Join(fsutil.WriteFileFrom(keptBinary, binary, 0o755), binary.Close()); err != nil {
			return err
		}
	}
	if e.kept.config {
		if err := fsutil.WriteFile(keptConfig, e.runs.Config, 0o600); err != nil {
			return err
		}
	}
	text := fmt.Sprintf("# Left by `bootlet eject`, to keep kubelet %s as it was running. To use the host's own files:\n#   %s\n[Service]\nExecStart=\nExecStart=%s\n",
		e.runs.Version, releaseKept, keptCommand(e.unit, e.runs, e.kept))
	return errors.Join(fsutil.MkdirAll(keptDir, 0o755), fsutil.WriteFile(keptDropIn, []byte(text), 0o644))
}

// removeKept is for a node that is under bootlet again, whose store has taken over.
func removeKept(ctx context.Context) error {
	if fsutil.Exists(keptDropIn) {
		if err := errors.Join(fsutil.Remove(keptDropIn), systemd.Reload(ctx)); err != nil {
			return err
		}
	}
	return os.RemoveAll(keptDir)
}
