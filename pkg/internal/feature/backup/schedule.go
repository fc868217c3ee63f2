package backup

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
)

const (
	stampLayout                  = "20060102T150405Z"
	plainSuffix, encryptedSuffix = ".tar", ".tar.age"
	// leastGrace is the time that even a frequent backup has before it is late.
	leastGrace = time.Minute
)

// Series is the scheduled backups of one node of one cluster. It knows them by their file names.
type Series struct{ prefix string }

// NewSeries tells clusters apart by their CA, so that one built anew never deletes the backups of the last.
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

// Newest picks a node's last scheduled backup, of whichever cluster: the CA that tells them apart may be what is lost.
func Newest(nodeName string, files []string) (newest string) {
	var latest time.Time
	for _, name := range files {
		parts := strings.Split(name, "-")
		if at, ours := seriesOf(nodeName, parts[max(len(parts)-2, 0)]).made(name); ours && at.After(latest) {
			newest, latest = name, at
		}
	}
	return newest
}

// Name is that of the backup made at now.
func (s Series) Name(now time.Time, encrypted bool) string {
	if encrypted {
		return s.prefix + now.UTC().Format(stampLayout) + encryptedSuffix
	}
	return s.prefix + now.UTC().Format(stampLayout) + plainSuffix
}

// made is false for a file that is not of the series.
func (s Series) made(name string) (time.Time, bool) {
	stamp, _, _ := strings.Cut(strings.TrimPrefix(name, s.prefix), ".")
	at, err := time.Parse(stampLayout, stamp)
	return at, err == nil && (name == s.Name(at, false) || name == s.Name(at, true))
}

// Last is when the newest of files was made, or zero. One dated after now does not count, so that
// backups go on when the clock is set back.
func (s Series) Last(files []string, now time.Time) time.Time {
	var last time.Time
	for _, name := range files {
		if at, ours := s.made(name); ours && at.After(last) && !at.After(now) {
			last = at
		}
	}
	return last
}

// Due reports whether a backup should be made now.
func Due(last, now time.Time, every time.Duration) bool { return !now.Before(last.Add(every)) }

// OverdueAfter is when the backup that follows last is late.
func OverdueAfter(last time.Time, every time.Duration) time.Time {
	return last.Add(every).Add(max(every/2, leastGrace))
}

// Prune deletes the backups that the settings do not keep, now that the one at the path written is there.
func (s Series) Prune(node nodestate.Node, written string, settings config.Backups) error {
	parse := func(name string) (savedFile, bool) {
		made, ours := s.made(name)
		return savedFile{name: name, made: made}, ours
	}
	return sourceOf(node).prune(written, parse, scheduledRetention(settings), scheduledShare)
}

// scheduledRetention holds to a number or a schedule that the user has given, whatever share of the disk that takes.
func scheduledRetention(settings config.Backups) retention {
	schedule := settings.Schedule()
	keep := retention{required: settings.Defaulted().Keep, newest: schedule.Keep}
	if !settings.KeepOnlyNewest {
		keep.tiers = tiersAbove(schedule.Every.Duration)
	}
	return keep
}
