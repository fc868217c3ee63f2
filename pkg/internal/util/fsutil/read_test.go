package fsutil

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestReadText(t *testing.T) {
	const limit = 1 << 10
	for name, c := range map[string]struct{ saved, want, refusal string }{
		"clean":                 {saved: "a: é\n", want: "a: é\n"},
		"empty":                 {},
		"CRLF and CR":           {saved: "a\r\nb\rc", want: "a\nb\nc"},
		"UTF-8 mark":            {saved: "\xef\xbb\xbfa\n", want: "a\n"},
		"UTF-16 little-endian":  {saved: "\xff\xfe\xe9\x00\r\x00\n\x00", want: "é\n"},
		"UTF-16 big-endian":     {saved: "\xfe\xff\x00\xe9\x00\n", want: "é\n"},
		"at the limit":          {saved: strings.Repeat("a", limit), want: strings.Repeat("a", limit)},
		"past the limit":        {saved: strings.Repeat("a", limit+1), refusal: "f is larger than the limit of 1 KiB"},
		"Latin-1":               {saved: "a\n\xe9\n", refusal: "f:2: not UTF-8"},
		"Latin-1 after a mark":  {saved: "\xef\xbb\xbf\xe9\n", refusal: "f:1: not UTF-8"},
		"UTF-16 without a mark": {saved: "a\x00\n\x00", refusal: "f:1: not UTF-8"},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "f")
			if err := os.WriteFile(path, []byte(c.saved), 0o600); err != nil {
				t.Fatal(err)
			}
			got, err := ReadText(path, limit)
			if string(got) != c.want || (err == nil) != (c.refusal == "") || (err != nil && !strings.Contains(err.Error(), c.refusal)) {
				t.Errorf("got %q, %v; want %q, %q", got, err, c.want, c.refusal)
			}
		})
	}
}

func TestReadRefusesWhatIsNoFile(t *testing.T) {
	dir := t.TempDir()
	pipe := filepath.Join(dir, "pipe")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{dir: "is a directory", pipe: "is not a regular file"} {
		if _, err := ReadText(path, 1); err == nil || !strings.Contains(err.Error(), path+" "+want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := ReadText(filepath.Join(dir, "absent"), 1); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gives %v", err)
	}
}
