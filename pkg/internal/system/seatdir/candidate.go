package seatdir

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/seat"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

const candidateFilePrefix = "runner-"

// Candidate is a candidate for the seat, together with the revision that it would run.
type Candidate struct {
	seat.Candidate
	Runs nodestate.Revision `json:"runs"`
	// Desired marks a pod's desired revision, before any ConfigMap is merged in. Such an entry cannot get the seat:
	// it tells the agent what to request a permit for.
	Desired bool `json:"wish,omitempty"`
}

// CandidateFile is the file in which a runner lists its candidates. The runner keeps it locked, so an unlocked file shows
// that the runner has died. Closing it also wakes each Watcher.
type CandidateFile struct {
	runner  string
	path    string
	file    *os.File
	content string
}

// CandidateFile returns the candidate file of the named runner. It does not create the file yet.
func (d *Dir) CandidateFile(runner string) *CandidateFile {
	return &CandidateFile{runner: runner, path: filepath.Join(d.dir, candidateFilePrefix+runner)}
}

// Write replaces the runner's candidates. It writes only if they have changed, or the file was removed.
func (p *CandidateFile) Write(candidates []Candidate) error {
	content, err := json.Marshal(candidates)
	if err != nil {
		return err
	}
	if _, err := os.Stat(p.path); err == nil && p.content == string(content) {
		return nil
	}
	dir := filepath.Dir(p.path)
	if err := fsutil.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(dir, ".offer")
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, fsutil.LockNew(file)); err == nil {
		err = os.Rename(file.Name(), p.path)
	}
	if err != nil {
		return errors.Join(err, file.Close(), os.Remove(file.Name()))
	}
	if p.file != nil {
		_ = p.file.Close()
	}
	p.file, p.content = file, string(content)
	return nil
}

// remove removes and unlocks the file.
func (p *CandidateFile) remove() {
	if p.file != nil {
		_ = os.Remove(p.path)
		_ = p.file.Close()
		p.file, p.content = nil, ""
	}
}

// readCandidates lists the candidates of all running runners.
func (d *Dir) readCandidates() []Candidate {
	entries, _ := os.ReadDir(d.dir) // no directory, no runners
	var all []Candidate
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), candidateFilePrefix) && entry.Type().IsRegular() {
			all = append(all, readCandidateFile(filepath.Join(d.dir, entry.Name()))...)
		}
	}
	return all
}

// readCandidateFile returns the candidates in one runner's file. If the runner has died, it removes the file and returns none.
func readCandidateFile(path string) []Candidate {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()
	if fsutil.IsAbandoned(file) {
		// An unlocked file is a dead runner's, unless a living one has just replaced it.
		if !fsutil.IsAt(file, path) {
			return readCandidateFile(path)
		}
		_ = os.Remove(path)
		return nil
	}
	var candidates []Candidate
	if content, err := io.ReadAll(file); err != nil || json.Unmarshal(content, &candidates) != nil {
		return nil
	}
	return candidates
}
