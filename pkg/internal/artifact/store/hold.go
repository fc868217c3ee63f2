package store

import (
	"os"
	"path/filepath"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

// holdDuration is long enough for a slow or paused rollout.
const holdDuration = 7 * 24 * time.Hour

// Hold protects a binary from Prune, because other nodes or a later rollout will need it.
// The hold ends after a week, or once Prune is told to keep that binary.
func (s Store) Hold(sha string) error {
	if err := CheckDigest(sha); err != nil {
		return err
	}
	if err := makeDir(s.dirs[0], filepath.Dir(s.holdPath(sha))); err != nil {
		return err
	}
	return fsutil.WriteFile(s.holdPath(sha), []byte(time.Now().UTC().Format(time.RFC3339)), 0o644)
}

func (s Store) isHeld(sha string) bool {
	info, err := os.Stat(s.holdPath(sha))
	return err == nil && time.Since(info.ModTime()).Abs() < holdDuration
}

func (s Store) holdPath(sha string) string { return filepath.Join(s.dirs[0], sha, "held") }
