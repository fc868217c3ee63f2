package entrypoint

import (
	"os"
	"path/filepath"
	"strings"
	"time"
)

// rotateAuditLog gives the audit log at path the name of a rotated one, unless it is empty. An API server does not append to a file
// that it has rotated itself, so it would overwrite the entries of a second server on this node. It keeps writing to the renamed file.
func rotateAuditLog(path string, now time.Time) error {
	if info, err := os.Stat(path); err != nil || info.Size() == 0 {
		return nil //nolint:nilerr // there is nothing to rotate
	}
	extension := filepath.Ext(path)
	return os.Rename(path, strings.TrimSuffix(path, extension)+now.UTC().Format("-2006-01-02T15-04-05.000")+extension)
}
