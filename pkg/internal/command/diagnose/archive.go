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
	"strings"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/feature/status"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

const (
	// maxArchive bounds an archive's content before compression, and maxEntry one file of it.
	maxArchive, maxEntry = 32 << 20, 8 << 20
	archivePatience      = 20 * time.Second
	archiveDir           = "bootlet-support/"
)

// source is one file of an archive. Its content is a logText, what marshals as JSON, or nil for no file.
type source struct {
	name string
	read func(context.Context) (any, error)
}

type logText string

func fixed(name string, content any) source {
	return source{name, func(context.Context) (any, error) { return content, nil }}
}

// CheckArchivePath refuses a place where an archive cannot go, or would replace anything but an earlier one.
func CheckArchivePath(path string) error {
	if info, err := os.Stat(filepath.Dir(path)); err != nil || !info.IsDir() {
		return fmt.Errorf("the archive cannot be written to %s: there is no directory %s\nmake it, or name a file in another", path, filepath.Dir(path))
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

// WriteArchive writes a gzipped tar file that only its owner may read. What cannot be had is named in its missing.txt.
func (d Doctor) WriteArchive(ctx context.Context, path string, facts Facts) error {
	sources := []source{fixed("findings.json", Examine(facts)), fixed("status.json", status.Judge(facts.Cluster))}
	var missing []string
	if facts.Host != nil {
		sources = append(sources, fixed("state/certificates.json", facts.Host.Certificates))
		sources = append(append(sources, d.machine.stateSources()...), d.machine.logSources(facts.Host.Setup)...)
	} else {
		missing = append(missing, "state/, journal/, containers/: they are collected as root on a node")
	}
	if facts.Cluster.APIErr == nil {
		sources = append(sources, fixed("cluster/nodes.json", each(facts.Cluster.Nodes, plainNode)))
	}
	if facts.Cluster.APIErr == nil && !facts.Cluster.OwnNodeOnly {
		sources = append(sources, fixed("cluster/daemonsets.json", each(facts.Cluster.DaemonSets, plainDaemonSet)), fixed("cluster/operations.json", facts.Operations))
		sources = append(sources, objectSources(d.collector.Client())...)
	} else {
		missing = append(missing, "cluster/: it needs the API, and an administrator's kubeconfig")
	}
	archive, err := pack(ctx, sources, missing)
	if err = errors.Join(err, ctx.Err()); err != nil {
		return err
	}
	if err := fsutil.WriteFile(path, archive, 0o600); err != nil {
		if inner, ok := errors.AsType[*fs.PathError](err); ok {
			err = inner.Err // its path is that of a temporary file
		}
		return fmt.Errorf("the archive cannot be written to %s: %w\nname a file in a directory that you may write to, on a disk with room", path, err)
	}
	return nil
}

// pack is the only way into an archive, and passes everything through the redactor.
func pack(ctx context.Context, sources []source, missing []string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, archivePatience)
	defer cancel()
	answers := make([]func() (any, error), len(sources))
	for i, s := range sources {
		answers[i] = ask(ctx, s.read)
	}
	// A first pass learns each secret setting, so that the second finds it wherever it is echoed.
	var redact redactor
	contents := make([]any, len(sources))
	for i, s := range sources {
		content, err := answers[i]()
		if _, isLog := content.(logText); err == nil && !isLog {
			_, err = redact.document(content)
		}
		if err != nil {
			missing = append(missing, fmt.Sprintf("%s: %v", s.name, err))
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
	for i, s := range sources {
		if contents[i] == nil {
			continue
		}
		data, err := redact.document(contents[i])
		if errs = append(errs, err); len(data) > min(room, maxEntry) {
			missing = append(missing, fmt.Sprintf("%s: a file may take %d MiB, and all of them %d MiB", s.name, maxEntry>>20, maxArchive>>20))
			continue
		}
		room -= len(data)
		add(s.name, data)
	}
	if len(missing) > 0 {
		add("missing.txt", []byte(redact.text(strings.Join(missing, "\n")+"\n")))
	}
	err := errors.Join(append(errs, files.Close(), zipped.Close())...)
	return archive.Bytes(), err
}

// document leaves content as it is, and returns its clean form.
func (r *redactor) document(content any) ([]byte, error) {
	if text, isLog := content.(logText); isLog {
		return []byte(r.text(string(text))), nil
	}
	data, err := json.Marshal(content)
	if err != nil {
		return nil, err
	}
	var decoded any
	if err := json.Unmarshal(data, &decoded); err != nil {
		return nil, err
	}
	data, err = json.MarshalIndent(r.value("", decoded), "", "  ")
	return append(data, '\n'), err
}
