// Package textfile reads text files as people's editors and shells save them.
package textfile

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/bootlet/bootlet/pkg/internal/disk"
)

// Read returns the file as UTF-8 with LF line ends and no byte order mark. It
// refuses all but a regular text file of at most limit bytes. Errors name the path.
func Read(path string, limit int64) ([]byte, error) {
	raw, err := disk.Read(path, limit)
	if err != nil {
		return nil, err
	}
	return Clean(path, raw)
}

// Clean is what Read does to the content of a file of that name.
func Clean(path string, raw []byte) ([]byte, error) {
	// A UTF-8 mark is cut here because the decoder would replace invalid bytes unseen.
	raw = bytes.TrimPrefix(raw, []byte("\ufeff"))
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	if err != nil {
		return nil, fmt.Errorf("%s: %w: save it as UTF-8", path, err)
	}
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	// Files that were joined keep their marks.
	text = bytes.ReplaceAll(text, []byte("\n\ufeff"), []byte("\n"))
	number := 0
	for line := range bytes.Lines(text) {
		number++
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return nil, fmt.Errorf("%s:%d: not UTF-8 text: save the file as UTF-8", path, number)
		}
	}
	return text, nil
}
