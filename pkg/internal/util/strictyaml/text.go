package strictyaml

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// DecodeText returns the content of a text file as UTF-8 with LF line ends and no byte order mark, so that a file
// reads the same whichever editor or shell saved it. It accepts UTF-8, and UTF-16 with a mark. Errors begin with name.
func DecodeText(name string, raw []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	if err != nil {
		return nil, fmt.Errorf("%s: %w: save it as UTF-8", name, err)
	}
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	// Files that were concatenated have a mark at the start of each part.
	text = bytes.ReplaceAll(text, []byte("\n\ufeff"), []byte("\n"))
	number := 0
	for line := range bytes.Lines(text) {
		number++
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return nil, fmt.Errorf("%s:%d: not UTF-8 text: save the file as UTF-8", name, number)
		}
	}
	return text, nil
}
