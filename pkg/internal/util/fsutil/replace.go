package fsutil

import (
	"fmt"
	"io"
	"os"
)

// CheckReplaceable lets a command write to a path that the user has named only if that harms nothing:
// the path is free, an empty file, or the command's earlier output, which isOwn knows by its content.
// what names that output, as in "a bundle".
func CheckReplaceable(path, what string, isOwn func(io.Reader) bool) error {
	const advice = "name another file, or remove it first"
	info, err := os.Lstat(path)
	switch {
	case err != nil:
		return nil // there is nothing to harm, or writing will say what is wrong
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s exists and is not a regular file\n%s", path, advice)
	case info.Size() == 0:
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("%s exists and cannot be read: %w\n%s", path, err, advice)
	}
	defer func() { _ = file.Close() }()
	if !isOwn(file) {
		return fmt.Errorf("%s exists and is not %s\n%s", path, what, advice)
	}
	return nil
}
