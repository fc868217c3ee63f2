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

const offerPrefix = "runner-"

// Offer is a candidate with what it would run.
type Offer struct {
	seat.Candidate
	Runs nodestate.Revision `json:"runs"`
	// Wish marks what a pod would run with no ConfigMap. It is no candidate: it tells the agent what to ask a permit for.
	Wish bool `json:"wish,omitempty"`
}

// Presence is a runner's standing offers: a file that it keeps locked. The kernel drops the
// lock when the runner dies, and closing the file wakes those who watch the table.
type Presence struct {
	runner  string
	path    string
	file    *os.File
	content string
}

// Presence returns the presence of the runner with this name, with nothing offered yet.
func (t *Table) Presence(runner string) *Presence {
	return &Presence{runner: runner, path: filepath.Join(t.dir, offerPrefix+runner)}
}

// Offer replaces the standing offers, and puts them back if their file was removed.
func (p *Presence) Offer(offers []Offer) error {
	content, err := json.Marshal(offers)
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

func (p *Presence) withdraw() {
	if p.file != nil {
		_ = os.Remove(p.path)
		_ = p.file.Close()
		p.file, p.content = nil, ""
	}
}

// offers lists what living runners offer.
func (t *Table) offers() []Offer {
	entries, _ := os.ReadDir(t.dir) // no directory, no runners
	var all []Offer
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), offerPrefix) && entry.Type().IsRegular() {
			all = append(all, readOffers(filepath.Join(t.dir, entry.Name()))...)
		}
	}
	return all
}

func readOffers(path string) []Offer {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()
	if fsutil.IsAbandoned(file) {
		// An unlocked file is a dead runner's, unless a living one has just replaced it.
		if !fsutil.IsAt(file, path) {
			return readOffers(path)
		}
		_ = os.Remove(path)
		return nil
	}
	var offers []Offer
	if content, err := io.ReadAll(file); err != nil || json.Unmarshal(content, &offers) != nil {
		return nil
	}
	return offers
}
