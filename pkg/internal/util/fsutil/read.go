package fsutil

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/bootlet/bootlet/pkg/internal/util/strictyaml"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// Exists reports whether path exists. A dangling symbolic link does.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// TargetExists reports whether path exists after symbolic links are followed.
func TargetExists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// ReadFile returns the content of a regular file of at most limit bytes, and refuses anything else. Errors name the path.
func ReadFile(path string, limit int64) ([]byte, error) {
	// Without O_NONBLOCK, opening a named pipe waits for a writer.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, fmt.Errorf("%s is a directory: name a file", path)
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file: save its content to a file and use that", path)
	}
	raw, err := io.ReadAll(io.LimitReader(file, limit+1))
	if err != nil {
		return nil, err
	}
	if int64(len(raw)) > limit {
		return nil, fmt.Errorf("%s is larger than the limit of %s: check that it is the right file", path, ui.Size(limit))
	}
	return raw, nil
}

// ReadText is ReadFile for a text file that people write. It returns UTF-8 with LF line ends: see strictyaml.DecodeText.
func ReadText(path string, limit int64) ([]byte, error) {
	raw, err := ReadFile(path, limit)
	if err != nil {
		return nil, err
	}
	return strictyaml.DecodeText(path, raw)
}

// MaxProgramSize bounds a binary that bootlet hashes, stores or downloads.
const MaxProgramSize = 512 << 20

// SHA256 returns, in hex, the SHA-256 of a regular file of at most MaxProgramSize.
func SHA256(path string) (string, error) {
	if info, err := os.Stat(path); err != nil {
		return "", err
	} else if !info.Mode().IsRegular() || info.Size() > MaxProgramSize {
		return "", fmt.Errorf("%s is not a regular file of at most %d MiB", path, MaxProgramSize>>20)
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	hash := sha256.New()
	_, err = io.Copy(hash, io.LimitReader(file, MaxProgramSize))
	return hex.EncodeToString(hash.Sum(nil)), errors.Join(err, file.Close())
}

// ReadLastLines returns the whole lines within the last limit bytes of a file.
func ReadLastLines(path string, limit int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	_, _ = file.Seek(int64(-limit-1), io.SeekEnd) // fails on a short file, which is then read whole
	text, err := io.ReadAll(io.LimitReader(file, int64(limit+1)))
	return LastLines(text, limit), err
}

// LastLines returns the whole lines within the last limit bytes of text.
func LastLines(text []byte, limit int) []byte {
	if len(text) > limit {
		_, text, _ = bytes.Cut(text[len(text)-limit:], []byte("\n"))
	}
	return text
}
