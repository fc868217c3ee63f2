package backup

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// Listed describes a backup that has not been opened. `-o json` prints it, so fields may be added but not removed.
type Listed struct {
	Path string `json:"path"`
	// Made is the time in the name that bootlet gave the backup, or else when it was last written.
	Made time.Time `json:"made"`
	Size int64     `json:"size"`
}

// Listing is what `bootlet backup list` prints. The newest backup is last.
type Listing struct {
	Items []Listed `json:"items"`
}

// WriteText prints a table with one line for each backup.
func (l Listing) WriteText(out io.Writer) error {
	table := ui.NewTable(out)
	table.Row("MADE", "SIZE", "BACKUP")
	for _, item := range l.Items {
		table.Row(ui.Time(item.Made), ui.Size(item.Size), ui.SafeLine(item.Path))
	}
	return table.Flush()
}

// List returns the backups in those directories, or directly below those prefixes.
func (b Buckets) List(ctx context.Context, locations ...string) (Listing, error) {
	all := Listing{Items: []Listed{}}
	var problems []error
	for _, location := range locations {
		list := listDirectory
		if isS3(location) {
			list = b.listPrefix
		}
		items, err := list(ctx, location)
		all.Items, problems = append(all.Items, items...), append(problems, err)
	}
	slices.SortFunc(all.Items, func(a, b Listed) int { return cmp.Or(a.Made.Compare(b.Made), cmp.Compare(a.Path, b.Path)) })
	return all, errors.Join(problems...)
}

// Choose returns the newest backup if location is a directory or a prefix, and otherwise location itself.
func (b Buckets) Choose(ctx context.Context, location string) (string, error) {
	if !isS3(location) {
		if info, err := os.Stat(location); err != nil || !info.IsDir() {
			return location, nil //nolint:nilerr // reading it reports the error
		}
	} else if client, key, err := b.open(location); err != nil {
		return "", err
	} else if key != "" && !strings.HasSuffix(key, "/") {
		// Some servers answer for a prefix as for an empty object.
		if head, err := headOfObject(ctx, client, key); len(head) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist) {
			return location, err
		}
	}
	found, err := b.List(ctx, location)
	if err != nil {
		return "", err
	} else if len(found.Items) == 0 {
		return "", hint.Errorf("there is no backup at %s", location).Fix("check the name; 'bootlet backup list' shows what a directory holds")
	}
	return found.Items[len(found.Items)-1].Path, nil
}

// timeInName returns the time in the name of a scheduled backup, or of an Operation's.
func timeInName(name string) (made time.Time, found bool) {
	parts := regexp.MustCompile(`^(?:bootlet|operation)-.+-(\d{8}T\d{6}Z)(?:\.tar|\.tar\.age|(?:-v.+)?\.backup)$`).FindStringSubmatch(name)
	if parts == nil {
		return time.Time{}, false
	}
	made, err := time.Parse(stampLayout, parts[1])
	return made, err == nil
}

// describe returns item with the time of its name, and whether it is a backup. It calls head only if the name does not tell.
func describe(item Listed, head func() ([]byte, error)) (Listed, bool, error) {
	name := path.Base(item.Path)
	if made, found := timeInName(name); found {
		item.Made = made
		return item, true, nil
	} else if strings.HasPrefix(name, ".") { // an unfinished save
		return item, false, nil
	}
	start, err := head()
	return item, isPlainBackup(start) || isEncryptedBackup(start), err
}

func listDirectory(_ context.Context, dir string) (items []Listed, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		info, statErr := os.Stat(path)
		if statErr != nil || !info.Mode().IsRegular() {
			continue
		}
		item, isBackup, headErr := describe(Listed{path, info.ModTime().UTC(), info.Size()}, func() ([]byte, error) { return headOfFile(path) })
		if err = errors.Join(err, headErr); isBackup {
			items = append(items, item)
		}
	}
	return items, err
}

func (b Buckets) listPrefix(ctx context.Context, url string) (items []Listed, err error) {
	client, key, err := b.open(url)
	if err != nil {
		return nil, err
	}
	objects, err := client.List(ctx, asPrefix(key))
	for _, object := range objects {
		head := func() ([]byte, error) { return headOfObject(ctx, client, object.Key) }
		item, isBackup, err := describe(Listed{client.URL(object.Key), object.Modified.UTC(), object.Size}, head)
		if err != nil {
			return nil, err
		} else if isBackup {
			items = append(items, item)
		}
	}
	return items, err
}
