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

const stateFileName = "rendered.json"

// renderState is the content of rendered.json: the last render's cluster, and which files are bootlet's.
type renderState struct {
	// Complete is false while a render is under way, and after one that was cut short.
	Complete bool `json:"complete"`
	// Cluster is that of the last complete render.
	Cluster config.Cluster `json:"cluster"`
	// Written holds, by path, the digest of each content that bootlet may have left there.
	Written map[string][]string `json:"written"`
	// Irreplaceable are the files that a cluster may already rely on, and that cannot be made again.
	Irreplaceable []string `json:"roots,omitempty"`
}

func stateFile(dir string) statefile.File[renderState] {
	return statefile.File[renderState]{Dir: statefile.Dir{dir}, Name: stateFileName, Version: 1}
}

// readState reads rendered.json. A directory without one gives the empty state.
func readState(dir string) (renderState, error) {
	r, err := stateFile(dir).Read()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return renderState{}, hint.Wrap(err).Fix("restore it, or remove it and render again: the keys are kept")
	}
	return r, nil
}

// LastCluster returns the cluster of the last complete render, or fs.ErrNotExist. Unlike Open, it works for a damaged or
// half-rendered directory, whose repair needs that cluster.
func LastCluster(dir string) (config.Cluster, error) {
	r, err := readState(dir)
	if err == nil && r.Cluster.Kind == "" {
		err = fs.ErrNotExist
	}
	return r.Cluster, err
}

// wrote reports whether bootlet has written exactly that content to path.
func (r renderState) wrote(path string, data []byte) bool {
	return slices.Contains(r.Written[path], digest(data))
}

func digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }
