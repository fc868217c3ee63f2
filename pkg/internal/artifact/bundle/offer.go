package bundle

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

// Dir holds, by digest, the bundles that this node offers or has fetched.
const Dir = nodestate.StateDir + "/bundles"

// Offer keeps the bundle where a control-plane node's depot serves it, until Withdraw.
func (b *Bundle) Offer(node nodestate.Node) error {
	if err := b.keepIn(node.Path(Dir)); err != nil {
		return fmt.Errorf("keep bundle %s for the other nodes: %w\ncheck that the disk of %s has room for %d MiB", b.Path, err, Dir, b.Size>>20+1)
	}
	return nil
}

func (b *Bundle) keepIn(dir string) error {
	if err := fsutil.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	// A link to a symlink would lead elsewhere from its new place.
	source, err := filepath.EvalSymlinks(b.Path)
	if err != nil {
		return err
	}
	file, err := os.Open(source)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	kept, link := filepath.Join(dir, b.Digest), filepath.Join(dir, ".link")
	_ = os.Remove(link) // a killed run's
	if os.Link(source, link) != nil {
		whole := member{Name: "the file", Size: b.Size, SHA256: b.Digest}
		return fsutil.WriteFileFrom(kept, whole.checked(io.LimitReader(file, b.Size+1)), 0o600)
	}
	// A rename between two links of one file leaves both.
	defer func() { _ = os.Remove(link) }()
	if err := file.Sync(); err != nil {
		return err
	}
	if err := os.Rename(link, kept); err != nil {
		return err
	}
	return fsutil.SyncDir(dir)
}

// Withdraw removes every bundle that this node offers or has fetched.
func Withdraw(node nodestate.Node) error { return os.RemoveAll(node.Path(Dir)) }
