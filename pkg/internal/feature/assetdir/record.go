package assetdir

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
)

const recordName = "rendered.json"

// record is what an asset directory remembers of its renders.
type record struct {
	// Complete is false while a render is under way, and after one that was cut short.
	Complete bool `json:"complete"`
	// Cluster is that of the last complete render.
	Cluster config.Cluster `json:"cluster"`
	// Written holds, by path, the digest of each content that bootlet may have left there.
	Written map[string][]string `json:"written"`
	// Roots are the files that a cluster may already rely on, and that cannot be made again.
	Roots []string `json:"roots,omitempty"`
}

func recordFile(dir string) statefile.File[record] {
	return statefile.File[record]{Dir: statefile.Dir{dir}, Name: recordName, Version: 1}
}

// readRecord returns an empty record for a directory that has none.
func readRecord(dir string) (record, error) {
	r, err := recordFile(dir).Read()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return record{}, hint.Wrap(err).Fix("restore it, or remove it and render again: the keys are kept")
	}
	return r, nil
}

// LastCluster is the cluster of the last complete render, or fs.ErrNotExist. Open refuses a
// directory with a damaged file or a render cut short, and mending those takes this very cluster.
func LastCluster(dir string) (config.Cluster, error) {
	r, err := readRecord(dir)
	if err == nil && r.Cluster.Kind == "" {
		err = fs.ErrNotExist
	}
	return r.Cluster, err
}

func (r record) wrote(path string, data []byte) bool {
	return slices.Contains(r.Written[path], digest(data))
}

func digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }
