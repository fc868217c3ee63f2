package statefile

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

const secret = "<s3cret & more>"

// written holds secret in two copies.
func written(t *testing.T) (file File[string], main, second string) {
	root := t.TempDir()
	file = File[string]{Dir: Dir{filepath.Join(root, "main"), filepath.Join(root, "second")}, Name: "state.json", Version: 1}
	testutil.NoError(t, file.Write(secret))
	paths := file.Dir.Sub(file.Name)
	return file, paths[0], paths[1]
}

func expectValue(t *testing.T, file File[string], want string) {
	t.Helper()
	if got, err := file.Read(); got != want || err != nil {
		t.Fatalf("read %q, %v; want %q", got, err, want)
	}
}

func TestCopiesArePrivate(t *testing.T) {
	_, main, second := written(t)
	for _, path := range []string{main, second, filepath.Dir(main), filepath.Dir(second)} {
		if info, err := os.Stat(path); err != nil || info.Mode()&0o077 != 0 {
			t.Errorf("%s: %v, %v", path, info, err)
		}
	}
}

func TestDamageIsSurvivedOnceAndReportedTwice(t *testing.T) {
	rewrite := func(change func([]byte) []byte) func(string) error {
		return func(path string) error {
			raw, err := os.ReadFile(path)
			return errors.Join(err, os.WriteFile(path, change(raw), 0o600))
		}
	}
	for name, damage := range map[string]func(path string) error{
		"empty":       func(path string) error { return os.Truncate(path, 0) },
		"cut short":   func(path string) error { return os.Truncate(path, 100) },
		"huge":        func(path string) error { return os.Truncate(path, maxSize+1) },
		"zeroed":      rewrite(func(raw []byte) []byte { return make([]byte, len(raw)) }),
		"one letter":  rewrite(func(raw []byte) []byte { return bytes.Replace(raw, []byte("more"), []byte("mare"), 1) }),
		"no envelope": rewrite(func([]byte) []byte { return []byte("{}") }),
	} {
		t.Run(name, func(t *testing.T) {
			file, main, second := written(t)
			testutil.NoError(t, damage(main))
			expectValue(t, file, secret)
			testutil.NoError(t, errors.Join(readAndWrite(file), os.Remove(second)))
			expectValue(t, file, secret)

			testutil.NoError(t, damage(main))
			got, err := file.Read()
			if got != "" || err == nil || errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), main+": damaged") {
				t.Fatalf("read %q, %v; want damage, which is not absence", got, err)
			}
			if strings.Contains(err.Error(), "s3cret") || readAndWrite(file) == nil {
				t.Errorf("%q quotes the content, or a repair made one up", err)
			}
		})
	}
}

func TestOtherVersionIsRefused(t *testing.T) {
	file, _, _ := written(t)
	file.Version = 2
	if _, err := file.Read(); err == nil || !strings.Contains(err.Error(), "has format version 1, and this bootlet reads version 2") {
		t.Errorf("got %v", err)
	}
}

func TestFailedWriteKeepsTheOldValue(t *testing.T) {
	file, main, _ := written(t)
	if file.Write(strings.Repeat("x", maxSize)) == nil {
		t.Error("wrote a file too large to be read")
	}
	testutil.NoError(t, errors.Join(os.Remove(main), os.Mkdir(main, 0o700)))
	if file.Write("new") == nil {
		t.Error("wrote over a directory")
	}
	expectValue(t, file, secret)
}

func TestNamesAndRemoveSpanAllCopies(t *testing.T) {
	file, _, _ := written(t)
	for _, name := range []string{"only-second", ".pending"} {
		testutil.NoError(t, os.WriteFile(file.Dir.Sub(name)[1], nil, 0o600))
	}
	if names := file.Dir.Names(); !slices.Equal(names, []string{"only-second", "state.json"}) {
		t.Errorf("names: %v", names)
	}
	testutil.NoError(t, errors.Join(file.Remove(), file.Remove()))
	if _, err := file.Read(); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("after Remove: %v", err)
	}
}

// readAndWrite repairs damaged and missing copies from an intact one.
func readAndWrite[T any](file File[T]) error {
	value, err := file.Read()
	if err != nil {
		return err
	}
	return file.Write(value)
}
