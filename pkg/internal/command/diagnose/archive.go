package diagnose

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/feature/status"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

const (
	// maxArchive bounds an archive's content before compression, and maxEntry one file of it.
	maxArchive, maxEntry = 32 << 20, 8 << 20
	archiveTimeout       = 20 * time.Second
	archiveDir           = "bootlet-support/"
)

// archiveEntry is one file of an archive. read returns a logText, a value that marshals as JSON, or nil to leave the file out.
type archiveEntry struct {
	name string
	read func(context.Context) (any, error)
}

// logText is an entry's content that is written as text, not as JSON.
type logText string

// fixedEntry returns an entry whose content is already known.
func fixedEntry(name string, content any) archiveEntry {
	return archiveEntry{name, func(context.Context) (any, error) { return content, nil }}
}

// CheckArchivePath returns an error if path's directory does not exist, or if writing it would replace anything but an earlier archive.
func CheckArchivePath(path string) error {
	if info, err := os.Stat(filepath.Dir(path)); err != nil || !info.IsDir() {
		return hint.Errorf("the archive cannot be written to %s: there is no directory %s", path, filepath.Dir(path)).
			Fix("make it, or name a file in another")
	}
	return fsutil.CheckReplaceable(path, "an archive from 'bootlet diagnose'", isOwnArchive)
}

func isOwnArchive(file io.Reader) bool {
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return false
	}
	first, err := tar.NewReader(unzipped).Next()
	return err == nil && first.Typeflag == tar.TypeReg && strings.HasPrefix(first.Name, archiveDir)
}

// WriteArchive writes logs and state to a gzipped tar file with mode 0600. Its missing.txt lists what could not be collected.
func (d Diagnoser) WriteArchive(ctx context.Context, path string, observed Observations) error {
	entries := []archiveEntry{fixedEntry("findings.json", Examine(observed)), fixedEntry("status.json", status.Evaluate(observed.Cluster))}
	var missing []string
	if observed.Host != nil {
		entries = append(entries, fixedEntry("state/certificates.json", observed.Host.Certificates))
		entries = slices.Concat(entries, d.machine.stateEntries(), d.machine.logEntries(observed.Host.Setup))
	} else {
		missing = append(missing, "state/, journal/, containers/: they are collected as root on a node")
	}
	if observed.Cluster.APIErr == nil {
		entries = append(entries, fixedEntry("cluster/nodes.json", stripAll(observed.Cluster.Nodes, stripNode)))
	}
	if observed.Cluster.APIErr == nil && !observed.Cluster.OwnNodeOnly {
		entries = append(entries, fixedEntry("cluster/daemonsets.json", stripAll(observed.Cluster.DaemonSets, stripDaemonSet)))
		entries = append(entries, fixedEntry("cluster/operations.json", observed.Operations))
		entries = append(entries, objectEntries(d.collector.Client())...)
	} else {
		missing = append(missing, "cluster/: it needs the API, and an administrator's kubeconfig")
	}
	archive, err := packArchive(ctx, entries, missing)
	if err = errors.Join(err, ctx.Err()); err != nil {
		return err
	}
	if err := fsutil.WriteFile(path, archive, 0o600); err != nil {
		if inner, ok := errors.AsType[*fs.PathError](err); ok {
			err = inner.Err // its path is that of a temporary file
		}
		return hint.Errorf("the archive cannot be written to %s: %w", path, err).
			Fix("name a file in a directory that you may write to, on a disk with room")
	}
	return nil
}

// packArchive reads all the entries concurrently, and returns them as a gzipped tar file.
// It is the only writer of archives, and passes everything through the redactor.
func packArchive(ctx context.Context, entries []archiveEntry, missing []string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, archiveTimeout)
	defer cancel()
	results := make([]func() (any, error), len(entries))
	for i, entry := range entries {
		results[i] = startQuery(ctx, entry.read)
	}
	// The first pass learns the value of each secret setting, so that the second removes it from the logs too.
	var redact redactor
	contents := make([]any, len(entries))
	for i, entry := range entries {
		content, err := results[i]()
		if _, isLog := content.(logText); err == nil && !isLog {
			_, err = redact.redactFile(content)
		}
		if err != nil {
			missing = append(missing, fmt.Sprintf("%s: %v", entry.name, err))
		} else {
			contents[i] = content
		}
	}

	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	files := tar.NewWriter(zipped)
	var errs []error
	add := func(name string, data []byte) {
		header := &tar.Header{Name: archiveDir + name, Mode: 0o600, Size: int64(len(data)), ModTime: time.Now().Truncate(time.Second)}
		errs = append(errs, files.WriteHeader(header))
		_, err := files.Write(data)
		errs = append(errs, err)
	}
	room := maxArchive
	for i, entry := range entries {
		if contents[i] == nil {
			continue
		}
		data, err := redact.redactFile(contents[i])
		errs = append(errs, err)
		if len(data) > min(room, maxEntry) {
			missing = append(missing, fmt.Sprintf("%s: a file may take %d MiB, and all of them %d MiB", entry.name, maxEntry>>20, maxArchive>>20))
			continue
		}
		room -= len(data)
		add(entry.name, data)
	}
	if len(missing) > 0 {
		add("missing.txt", []byte(redact.redactText(strings.Join(missing, "\n")+"\n")))
	}
	err := errors.Join(append(errs, files.Close(), zipped.Close())...)
	return archive.Bytes(), err
}

// redactFile returns an entry's content as text or JSON, without secrets. It does not modify content.
func (r *redactor) redactFile(content any) ([]byte, error) {
	if text, isLog := content.(logText); isLog {
		return []byte(r.redactText(string(text))), nil
	}
	data, err := json.Marshal(content)
	if err != nil {
		return nil, err
	}
	var decoded any
	if err := json.Unmarshal(data, &decoded); err != nil {
		return nil, err
	}
	data, err = json.MarshalIndent(r.redactJSON("", decoded), "", "  ")
	return append(data, '\n'), err
}
