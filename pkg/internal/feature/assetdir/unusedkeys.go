package assetdir

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/core/pki"
)

// UnusedKeys lists the user's own private keys in tls/ that the cluster has no use for, such as that of an offline
// root authority. A key is used if the cluster's settings or another of the user's files in tls/ names it.
// The paths are relative to tls/.
func UnusedKeys(dir string) ([]string, error) {
	r, err := readRecord(dir)
	if err != nil {
		return nil, err
	}
	references, err := json.Marshal(r.Cluster)
	var keys []string
	walkErr := fs.WalkDir(os.DirFS(filepath.Join(dir, TLSDir)), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasPrefix(entry.Name(), ".") || r.Written[TLSDir+"/"+name] != nil {
			return err
		}
		content, err := readFile(filepath.Join(dir, TLSDir, name))
		if pki.HoldsPrivateKey(content) {
			keys = append(keys, name)
		} else {
			references = append(references, content...)
		}
		return err
	})
	return slices.DeleteFunc(keys, func(name string) bool { return bytes.Contains(references, []byte(name)) }), errors.Join(err, walkErr)
}
