package store

import (
	"os"
	"path/filepath"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

// holdFor outlasts a slow or paused rollout.
const holdFor = 7 * 24 * time.Hour

// Hold keeps Prune away from a binary that is here for other nodes, or for later.
// The hold ends after a week, or once Prune is told to keep that binary.
func (s Store) Hold(sha string) error {
	if err := CheckDigest(sha); err != nil {
		return err
	}
	if err := makeDir(s.mirrors[0], filepath.Dir(s.holdPath(sha))); err != nil {
		return err
	}
	return fsutil.WriteFile(s.holdPath(sha), []byte(time.Now().UTC().Format(time.RFC3339)), 0o644)
}

func (s Store) held(sha string) bool {
	info, err := os.Stat(s.holdPath(sha))
	return err == nil && time.Since(info.ModTime()).Abs() < holdFor
}

func (s Store) holdPath(sha string) string { return filepath.Join(s.mirrors[0], sha, "held") }
