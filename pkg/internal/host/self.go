// Package host installs what bootlet needs on a host: its binary, its units and kernel settings.
package host

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"github.com/bootlet/bootlet/pkg/internal/atomicfile"
	"github.com/bootlet/bootlet/pkg/internal/node"
)

// InstallSelf copies the running binary under node.BinDir and points node.Binary at it.
// Earlier versions stay, since runners may still be using them.
func InstallSelf() error {
	if err := installBinary("/proc/self/exe", node.Binary); err != nil {
		return fmt.Errorf("install bootlet in %s: %w", node.BinDir, err)
	}
	return nil
}

func installBinary(source, link string) error {
	content, err := os.ReadFile(source)
	if err != nil {
		return err
	}
	binDir := filepath.Dir(link)
	digest := sha256.Sum256(content)
	version := fmt.Sprintf("bootlet-%x", digest[:6])
	// The link is relative so that it also holds where a pod mounts binDir.
	target := filepath.Join(version, "bootlet")
	if err := atomicfile.Write(filepath.Join(binDir, target), content, 0o755); err != nil {
		return err
	}
	// Pods run the binary as users other than root.
	for _, dir := range []string{filepath.Dir(binDir), binDir, filepath.Join(binDir, version)} {
		if err := os.Chmod(dir, 0o755); err != nil {
			return err
		}
	}
	return atomicfile.Symlink(target, link)
}
