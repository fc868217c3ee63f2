package diagnose

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
)

const (
	podLogDir = "/var/log/pods"
	// maxLog is how much of each log's end an archive holds.
	maxLog = 512 << 10
	// logsPerContainer reaches back past a checkpoint and a restart.
	logsPerContainer = 3
)

// stateSources name each file: a directory's other files, now or in a later version, may hold anything.
func (m machine) stateSources() []source {
	var sources []source
	add := func(dir statefile.Dir, name, as string) {
		sources = append(sources, source{"state/" + as, func(context.Context) (any, error) { return ifThere(stateFile[any](dir, name).Read()) }})
	}
	for _, name := range []string{"node.json", "bootstrap.json", "api-servers.json", "kubelet.json", "seat.json", "rollout.json"} {
		add(m.StateDirs(), name, name)
	}
	add(statefile.Dir{m.Path(nodestate.RunDir)}, "report.json", "report.json")
	add(statefile.Dir{m.Path(nodestate.RunDir)}.Sub("seat"), "state.json", "seat-now.json")
	return append(sources, source{"state/checkpoints.json", func(context.Context) (any, error) {
		ledgers := map[string]any{}
		for _, name := range m.CheckpointDirs().Names() {
			stored, err := stateFile[ledgerOnly](m.CheckpointDirs(), name).Read()
			if ledgers[name] = stored; err != nil {
				ledgers[name] = err.Error()
			}
		}
		return ledgers, nil
	}})
}

func ifThere(content any, err error) (any, error) {
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return content, err
}

// logSources read containers' logs from their files, which needs no runtime.
func (m machine) logSources(setup Setup) []source {
	var sources []source
	for _, unit := range append(setup.units(), runtimeUnit(setup.RuntimeSocket)) {
		sources = append(sources, source{"journal/" + unit + ".log", func(ctx context.Context) (any, error) {
			text, err := m.journal(ctx, unit)
			return logText(lastLines(text)), err
		}})
	}
	for _, container := range append(names.ControlPlane(), etcdName, names.Controller) {
		sources = append(sources, source{"containers/" + container + ".log", func(context.Context) (any, error) { return m.containerLogs(container) }})
	}
	return sources
}

// containerLogs joins the newest logs of one of bootlet's containers, the oldest first.
func (m machine) containerLogs(container string) (any, error) {
	var paths []string
	for _, prefix := range []string{"", names.TemporaryPrefix} {
		found, _ := filepath.Glob(m.Path(podLogDir + "/" + names.Namespace + "_" + prefix + container + "-*/" + container + "/*.log")) // the pattern is valid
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
		text, err := readEnd(path)
		if err != nil {
			text = []byte(err.Error() + "\n")
		}
		joined.WriteString("==> " + path + "\n" + string(text))
	}
	return logText(joined.String()), nil
}

func readEnd(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	_, _ = file.Seek(-maxLog-1, io.SeekEnd) // fails on a short file, which is then read whole
	text, err := io.ReadAll(io.LimitReader(file, maxLog+1))
	return lastLines(text), err
}

// lastLines cuts between lines: half a secret has no shape to be known by.
func lastLines(text []byte) []byte {
	if len(text) > maxLog {
		_, text, _ = bytes.Cut(text[len(text)-maxLog:], []byte("\n"))
	}
	return text
}

// readJournal includes earlier boots, where the journal keeps them.
func readJournal(ctx context.Context, unit string) ([]byte, error) {
	return exec.CommandContext(ctx, "journalctl", "--unit="+unit, "--lines=2000", "--output=short-iso-precise", "--all", "--quiet", "--no-pager").Output()
}
