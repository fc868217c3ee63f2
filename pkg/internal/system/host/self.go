package host

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

// InstallSelf copies the running binary under nodestate.BinDir and points nodestate.Binary at it.
// Earlier versions stay, since runners may still be using them.
func InstallSelf() error {
	version, err := AddVersion("/proc/self/exe")
	if err == nil {
		err = UseVersion(version)
	}
	if err != nil {
		return fmt.Errorf("install bootlet in %s: %w", nodestate.BinDir, err)
	}
	return nil
}

// VersionPath returns the path at which the bootlet binary with this SHA-256, in hex, is installed.
func VersionPath(sha string) string { return versionPath(nodestate.BinDir, sha) }

func versionPath(binDir, sha string) string {
	return filepath.Join(binDir, fmt.Sprintf("bootlet-%.12s", sha), "bootlet")
}

// AddVersion installs a bootlet binary beside the others, and returns its path. It does not change nodestate.Binary.
func AddVersion(source string) (string, error) { return addVersion(source, nodestate.BinDir) }

func addVersion(source, binDir string) (string, error) {
	sha, err := fsutil.SHA256(source)
	if err != nil {
		return "", err
	}
	version := versionPath(binDir, sha)
	if kept, _ := fsutil.SHA256(version); kept != sha {
		if err := fsutil.CopyFile(source, version, 0o755); err != nil {
			return "", err
		}
	}
	// Pods run the binary as users other than root.
	for _, path := range []string{filepath.Dir(binDir), binDir, filepath.Dir(version), version} {
		// A file that is right is left alone.
		if info, err := os.Stat(path); err == nil && info.Mode().Perm() == 0o755 {
			continue
		}
		if err := os.Chmod(path, 0o755); err != nil {
			return "", err
		}
	}
	return version, nil
}

// UseVersion points the symlink nodestate.Binary at an installed version.
func UseVersion(version string) error { return useVersion(version, nodestate.Binary) }

func useVersion(version, link string) error {
	// The link is relative so that it also holds where a pod mounts its directory.
	return fsutil.Symlink(filepath.Join(versionDirName(version), "bootlet"), link)
}

// versionDirName returns the name of a version's directory, which is the same wherever that is mounted.
func versionDirName(version string) string { return filepath.Base(filepath.Dir(version)) }

// Versions lists the paths of the installed bootlet binaries, including those that were left half written.
func Versions() []string { return versions(nodestate.BinDir) }

func versions(binDir string) []string {
	dirs, _ := filepath.Glob(filepath.Join(binDir, "bootlet-"+strings.Repeat("[0-9a-f]", 12))) // the pattern is valid
	for i, dir := range dirs {
		dirs[i] = filepath.Join(dir, "bootlet")
	}
	return dirs
}

// PruneVersions deletes the installed versions, except those in keep, the one in use, and any that a process runs.
func PruneVersions(keep ...string) error { return keepVersions(nodestate.Binary, "/proc", keep) }

func keepVersions(link, proc string, keep []string) error {
	links, _ := filepath.Glob(proc + "/[0-9]*/exe") // the pattern is valid
	for _, path := range append(links, link) {
		if program, err := os.Readlink(path); err == nil {
			keep = append(slices.Clip(keep), program)
		} else if path == link {
			return err
		}
	}
	var errs []error
	for _, version := range versions(filepath.Dir(link)) {
		if !slices.ContainsFunc(keep, func(kept string) bool { return versionDirName(kept) == versionDirName(version) }) {
			errs = append(errs, os.RemoveAll(filepath.Dir(version)))
		}
	}
	return errors.Join(errs...)
}
