package runner

import (
	"os"
	"strings"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/artifact/store"
	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
)

func TestARemovedBinaryIsPutBack(t *testing.T) {
	dir := t.TempDir() + "/state"
	b := &binaryCache{store: store.New(statefile.Dir{dir}), found: map[string]cachedBinary{}}
	sha, err := b.store.Add(strings.NewReader("a kubelet"), "")
	if err != nil {
		t.Fatal(err)
	}
	for range 3 {
		path, err := b.path(sha)
		if content, _ := os.ReadFile(path); err != nil || string(content) != "a kubelet" {
			t.Fatalf("got %q, %v", content, err)
		}
		if err := os.RemoveAll(dir); err != nil {
			t.Fatal(err)
		}
	}
	b.retain(func(string) bool { return false })
	if _, err := b.path(sha); err == nil {
		t.Error("a forgotten binary came back")
	}
}
