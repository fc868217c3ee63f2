package cli

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestCredentialsArePrivateAndReplaceNoFile(t *testing.T) {
	dir := t.TempDir()
	path, raced := filepath.Join(dir, "node.conf"), filepath.Join(dir, "raced.conf")
	if writeNewSecretFile(path, func() ([]byte, error) { return nil, errors.New("refused") }) == nil {
		t.Error("a refusal went unreported")
	}
	if err := writeNewSecretFile(path, func() ([]byte, error) { return []byte("first"), nil }); err != nil {
		t.Fatal(err)
	}
	for _, unfit := range []string{path, dir, filepath.Join(dir, "missing", "node.conf"), filepath.Join(dir, "missing") + "/"} {
		err := writeNewSecretFile(unfit, func() ([]byte, error) {
			t.Errorf("a certificate was issued for %s", unfit)
			return nil, nil
		})
		if err == nil {
			t.Errorf("%s was written", unfit)
		}
	}
	err := writeNewSecretFile(raced, func() ([]byte, error) { return []byte("second"), os.WriteFile(raced, []byte("first"), 0o600) })
	if err == nil || !strings.Contains(err.Error(), "exists already") {
		t.Errorf("a file that appeared meanwhile: %v", err)
	}
	entries, _ := os.ReadDir(dir)
	if len(entries) != 2 {
		t.Errorf("the directory holds %v", entries)
	}
	for _, entry := range entries {
		info, _ := entry.Info()
		if data, _ := os.ReadFile(filepath.Join(dir, entry.Name())); string(data) != "first" || info.Mode() != 0o600 {
			t.Errorf("%s has %q, and mode %s", entry.Name(), data, info.Mode())
		}
	}
}
