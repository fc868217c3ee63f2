// Package fsutil reads text files as people's editors and shells save them.
package fsutil

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ReadText returns the file as UTF-8 with LF line ends and no byte order mark. It
// refuses all but a regular text file of at most limit bytes. Errors name the path.
func ReadText(path string, limit int64) ([]byte, error) {
	raw, err := ReadFile(path, limit)
	if err != nil {
		return nil, err
	}
	return DecodeText(path, raw)
}

// DecodeText is what Read does to the content of a file of that name.
func DecodeText(path string, raw []byte) ([]byte, error) {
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
