package statefile

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// maxSize bounds one state file.
const maxSize = 32 << 20

// ErrNewer means that a later bootlet wrote the file. It is then neither read, replaced nor removed.
var ErrNewer = errors.New("was written by a newer bootlet")

// envelope is a state file on disk. Its shape never changes, so that every release can tell a newer file from a damaged one.
type envelope struct {
	Version int             `json:"version"`
	SHA256  string          `json:"sha256"`
	Data    json.RawMessage `json:"data"`
}

func encodeEnvelope(version int, data []byte) []byte {
	return fmt.Appendf(nil, `{"version":%d,"sha256":%q,"data":%s}`+"\n", version, checksum(version, data), data)
}

// readEnvelope reads one copy of a state file. It refuses a damaged one, and one whose version is above newest.
func readEnvelope(path string, newest int) (e envelope, err error) {
	if info, err := os.Stat(path); err != nil {
		return e, err
	} else if !info.Mode().IsRegular() || info.Size() > maxSize {
		return e, fmt.Errorf("damaged: not a regular file of at most %d MiB", maxSize>>20)
	}
	raw, err := os.ReadFile(path)
	if err != nil {
		return e, err
	}
	if json.Unmarshal(raw, &e) != nil || e.SHA256 != checksum(e.Version, e.Data) {
		return e, errors.New("damaged: it does not match its checksum")
	}
	if e.Version > newest {
		return e, hint.Errorf("%s %w: it has format version %d, and this bootlet reads version %d", path, ErrNewer, e.Version, newest).
			Fix("use that bootlet, or a later one")
	}
	return e, nil
}

// checksum hashes the data, and any version but the first, so that a damaged version is not mistaken for a newer file.
func checksum(version int, data []byte) string {
	hash := sha256.New()
	if version != 1 {
		_, _ = fmt.Fprintln(hash, version)
	}
	hash.Write(data)
	return fmt.Sprintf("%x", hash.Sum(nil))
}
