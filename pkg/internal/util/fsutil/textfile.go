package fsutil

import "github.com/bootlet/bootlet/pkg/internal/util/strictyaml"

// ReadText is ReadFile for a text file that people write. It returns UTF-8 with LF line ends: see strictyaml.DecodeText.
func ReadText(path string, limit int64) ([]byte, error) {
	raw, err := ReadFile(path, limit)
	if err != nil {
		return nil, err
	}
	return strictyaml.DecodeText(path, raw)
}

// DecodeText calls strictyaml.DecodeText.
func DecodeText(path string, raw []byte) ([]byte, error) { return strictyaml.DecodeText(path, raw) }
