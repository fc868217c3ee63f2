package backup

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
)

const (
	stampLayout                  = "20060102T150405Z"
	plainSuffix, encryptedSuffix = ".tar", ".tar.age"
	// minGrace is the shortest delay after which a backup counts as overdue.
	minGrace = time.Minute
)

// Series identifies the scheduled backups of one node of one cluster, by their file names.
type Series struct{ prefix string }

// NewSeries returns a node's series. It depends on the CA, so that a rebuilt cluster never deletes the backups of the previous one.
func NewSeries(nodeName string, caPEM []byte) (Series, error) {
	hash, err := caHash(caPEM)
	if err != nil {
		return Series{}, err
	}
	id := sha256.Sum256([]byte(hash + nodeName))
	return seriesOf(nodeName, fmt.Sprintf("%x", id[:4])), nil
}

func seriesOf(nodeName, id string) Series {
	return Series{fmt.Sprintf("bootlet-%.100s-%s-", nodeName, id)}
}

// NewestScheduled returns the name of a node's newest scheduled backup among files.
// It accepts the backups of any cluster, because the CA that identifies the cluster may be lost.
func NewestScheduled(nodeName string, files []string) (newest string) {
	var latest time.Time
	for _, name := range files {
		parts := strings.Split(name, "-")
		if at, ours := seriesOf(nodeName, parts[max(len(parts)-2, 0)]).parseName(name); ours && at.After(latest) {
			newest, latest = name, at
		}
	}
	return newest
}

// Name returns the file name for a backup that is made at now.
func (s Series) Name(now time.Time, encrypted bool) string {
	if encrypted {
		return s.prefix + now.UTC().Format(stampLayout) + encryptedSuffix
	}
	return s.prefix + now.UTC().Format(stampLayout) + plainSuffix
}

// parseName returns the time in a backup's file name, and false for a file that is not in the series.
func (s Series) parseName(name string) (time.Time, bool) {
	stamp, _, _ := strings.Cut(strings.TrimPrefix(name, s.prefix), ".")
	at, err := time.Parse(stampLayout, stamp)
	return at, err == nil && (name == s.Name(at, false) || name == s.Name(at, true))
}

// Last returns the time of the series' newest backup among files, or zero.
// It ignores backups dated after now, so that backups continue when the clock is set back.
func (s Series) Last(files []string, now time.Time) time.Time {
	var last time.Time
	for _, name := range files {
		if at, ours := s.parseName(name); ours && at.After(last) && !at.After(now) {
			last = at
		}
	}
	return last
}

// LastEncrypted is Last for the encrypted backups alone.
func (s Series) LastEncrypted(files []string, now time.Time) time.Time {
	return s.Last(slices.DeleteFunc(slices.Clone(files), func(name string) bool { return !strings.HasSuffix(name, encryptedSuffix) }), now)
}

// IsDue reports whether a backup should be made now.
func IsDue(last, now time.Time, every time.Duration) bool { return !now.Before(last.Add(every)) }

// OverdueAfter returns the time after which the backup that follows last is overdue.
func OverdueAfter(last time.Time, every time.Duration) time.Time {
	return last.Add(every).Add(max(every/2, minGrace))
}

// Prune deletes the series' backups that the settings do not keep. written is the path of the new backup.
func (s Series) Prune(node nodestate.Node, written string, settings config.Backups) error {
	parse := func(name string) (savedFile, bool) {
		made, ours := s.parseName(name)
		return savedFile{name: name, made: made}, ours
	}
	return sourceOf(node).prune(written, parse, scheduledRetention(settings), scheduledShare)
}

// scheduledRetention returns the retention of scheduled backups.
// A number or a schedule that the user has set is honoured whatever share of the disk it takes.
func scheduledRetention(settings config.Backups) retention {
	schedule := settings.Schedule()
	keep := retention{required: settings.Defaulted().Keep, newest: schedule.Keep}
	if !settings.KeepOnlyNewest {
		keep.tiers = tiersAbove(schedule.Every.Duration)
	}
	return keep
}
