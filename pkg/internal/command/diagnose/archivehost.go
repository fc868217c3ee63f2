package diagnose

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
)

const (
	podLogDir = "/var/log/pods"
	// maxLog is how much of each log's end an archive holds, in whole lines: the redactor would not recognize half of a secret.
	maxLog       = 512 << 10
	journalLines = 2000
	// logsPerContainer is enough log files to include a restart, and a run from the checkpoint.
	logsPerContainer = 3
)

// stateEntries returns the node's state files. It lists them by name, because other files in those directories may hold secrets.
func (m machine) stateEntries() []archiveEntry {
	var entries []archiveEntry
	add := func(dir statefile.Dir, name, as string) {
		entries = append(entries, archiveEntry{"state/" + as, func(context.Context) (any, error) {
			content, err := stateFile[any](dir, name).Read()
			if errors.Is(err, fs.ErrNotExist) {
				return nil, nil
			}
			return content, err
		}})
	}
	for _, name := range []string{"node.json", "bootstrap.json", "api-servers.json", "kubelet.json", "seat.json", "rollout.json"} {
		add(m.StateDirs(), name, name)
	}
	add(statefile.Dir{m.Path(nodestate.RunDir)}, "report.json", "report.json")
	add(statefile.Dir{m.Path(nodestate.RunDir)}.Sub("seat"), "state.json", "seat-now.json")
	return append(entries, archiveEntry{"state/checkpoints.json", func(context.Context) (any, error) {
		histories := map[string]any{}
		for _, name := range m.CheckpointDirs().Names() {
			stored, err := stateFile[checkpointHistory](m.CheckpointDirs(), name).Read()
			histories[name] = stored
			if err != nil {
				histories[name] = err.Error()
			}
		}
		return histories, nil
	}})
}

// logEntries returns the journals of the units, and the control plane's container logs. It reads those from files, without the runtime.
func (m machine) logEntries(setup Setup) []archiveEntry {
	var entries []archiveEntry
	for _, unit := range append(setup.units(), runtimeUnit(setup.RuntimeSocket)) {
		entries = append(entries, archiveEntry{"journal/" + unit + ".log", func(ctx context.Context) (any, error) {
			text, err := m.journal(ctx, unit, journalLines)
			return logText(fsutil.LastLines(text, maxLog)), err
		}})
	}
	for _, container := range append(names.ControlPlane(), etcdName, names.Controller) {
		read := func(context.Context) (any, error) { return m.containerLogs(container) }
		entries = append(entries, archiveEntry{"containers/" + container + ".log", read})
	}
	return entries
}

// containerLogs joins the newest logs of one of bootlet's containers, the oldest first.
func (m machine) containerLogs(container string) (any, error) {
	var paths []string
	for _, prefix := range []string{"", names.TemporaryPrefix} {
		podDirs := m.Path(podLogDir + "/" + names.Namespace + "_" + prefix + container + "-*")
		found, _ := filepath.Glob(podDirs + "/" + container + "/*.log") // the pattern is valid
		paths = append(paths, found...)
	}
	if len(paths) == 0 {
		return nil, nil
	}
	written := map[string]time.Time{}
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			written[path] = info.ModTime()
		}
	}
	slices.SortFunc(paths, func(a, b string) int { return written[a].Compare(written[b]) })
	var joined strings.Builder
	for _, path := range paths[max(0, len(paths)-logsPerContainer):] {
		text, err := fsutil.ReadLastLines(path, maxLog)
		if err != nil {
			text = []byte(err.Error() + "\n")
		}
		joined.WriteString("==> " + path + "\n" + string(text))
	}
	return logText(joined.String()), nil
}
