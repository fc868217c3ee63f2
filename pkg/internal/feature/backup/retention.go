package backup

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

const (
	day  = 24 * time.Hour
	week = 7 * day
	// versionsKept is for how many earlier Kubernetes versions the last backup is kept.
	versionsKept = 3
)

// savedFile is one backup in a directory.
type savedFile struct {
	name string
	made time.Time
	size int64
	// version is the cluster's Kubernetes version, if the name gives it.
	version string
}

// tier keeps the first backup of each of the last count periods that have one. Periods with none are not counted,
// so neither a long outage nor a clock that jumps forward ages any backup out.
type tier struct {
	period time.Duration
	count  int
}

// tiersAbove returns the tiers whose period is longer than the interval between backups, longest first.
func tiersAbove(every time.Duration) []tier {
	all := []tier{{week, 5}, {day, 7}, {6 * time.Hour, 4}, {time.Hour, 6}, {10 * time.Minute, 6}, {time.Minute, 10}}
	return slices.DeleteFunc(all, func(t tier) bool { return t.period <= every })
}

// retention decides which backups of one series are kept. It does no I/O.
type retention struct {
	// required is how many of the newest backups are always kept, and newest is how many are kept if they fit the budget.
	required, newest int
	tiers            []tier
	// budget limits the total size of the kept backups. The required ones and one older backup are kept even beyond it.
	budget int64
}

// toDelete returns the names of the files that are not kept. written names the new backup: without it, nothing is deleted.
func (r retention) toDelete(files []savedFile, written string) []string {
	files = slices.SortedFunc(slices.Values(files), func(a, b savedFile) int {
		return cmp.Or(b.made.Compare(a.made), cmp.Compare(b.name, a.name))
	})
	at := slices.IndexFunc(files, func(f savedFile) bool { return f.name == written })
	if at < 0 {
		return nil
	}
	// Files dated after the new one are from before the clock was set back. Either time may be the wrong one,
	// so these keep tiers of their own.
	future, past := files[:at], files[at:]
	required := firstN(past, max(r.required, 1))
	// The longest tier's two newest come before the other tiers. The second is a whole period old, where the first
	// of every tier may be from the last hour.
	lists := [][]savedFile{firstN(future, 1), lastOfEarlierVersions(past)}
	tiers := r.byTier(past)
	if len(tiers) > 0 {
		lists = append(lists, firstN(tiers[0], 1), firstN(tiers[0][1:], 1))
	}
	wanted := interleave(slices.Concat(lists, tiers, r.byTier(future), [][]savedFile{firstN(past, r.newest)}))

	kept, total := map[string]bool{}, int64(0)
	for _, f := range slices.Concat(required, wanted) {
		if !kept[f.name] && (len(kept) <= len(required) || total+f.size <= r.budget) {
			kept[f.name] = true
			total += f.size
		}
	}
	var surplus []string
	for _, f := range slices.Backward(files) {
		if !kept[f.name] {
			surplus = append(surplus, f.name)
		}
	}
	return surplus
}

// byTier lists what each tier keeps. The files and each list are newest first.
func (r retention) byTier(files []savedFile) (lists [][]savedFile) {
	for _, t := range r.tiers {
		var firsts []savedFile
		for i, f := range files {
			if i == len(files)-1 || !files[i+1].made.Truncate(t.period).Equal(f.made.Truncate(t.period)) {
				firsts = append(firsts, f)
			}
		}
		lists = append(lists, firstN(firsts, t.count))
	}
	return lists
}

// lastOfEarlierVersions lists the backups from just before each upgrade. The files and the list are newest first.
func lastOfEarlierVersions(files []savedFile) []savedFile {
	lasts := slices.CompactFunc(slices.Clone(files), func(a, b savedFile) bool { return a.version == b.version })
	return firstN(lasts[1:], versionsKept)
}

// interleave takes the first of every list, then the second, and so on. A small budget then thins all tiers alike.
func interleave(lists [][]savedFile) (all []savedFile) {
	for depth := 0; slices.ContainsFunc(lists, func(list []savedFile) bool { return depth < len(list) }); depth++ {
		for _, list := range lists {
			if depth < len(list) {
				all = append(all, list[depth])
			}
		}
	}
	return all
}

func firstN(files []savedFile, count int) []savedFile { return files[:min(count, len(files))] }

// The shares of a disk, in percent, within which a node keeps its scheduled backups and those of Operations.
const scheduledShare, operationShare = 10, 5

// prune deletes the backups that keep does not retain from the directory of written, which is the new backup.
// It considers only the files that parse accepts. share is the percentage of the disk that they may use.
func (s source) prune(written string, parse func(name string) (savedFile, bool), keep retention, share int64) error {
	dir := filepath.Dir(written)
	entries, err := os.ReadDir(dir)
	if err != nil {
		return fmt.Errorf("old backups were not deleted: %w", err)
	}
	var files []savedFile
	var used int64
	for _, entry := range entries {
		file, ours := parse(entry.Name())
		if !ours || !entry.Type().IsRegular() {
			continue
		}
		// A file that has just been moved away needs no decision.
		if info, err := entry.Info(); err == nil {
			file.size = info.Size()
			files = append(files, file)
			used += file.size
		}
	}
	keep.budget = s.spaceAt(dir).budget(share, used)
	for _, name := range keep.toDelete(files, filepath.Base(written)) {
		err = errors.Join(err, fsutil.Remove(filepath.Join(dir, name)))
	}
	if err != nil {
		return fmt.Errorf("an old backup was not deleted: %w", err)
	}
	return nil
}
