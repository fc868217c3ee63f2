package checkpointer

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/feature/podcopy"
)

// FuzzCheckpoint starts whatever a file with a right checksum holds, as one from a backup may.
func FuzzCheckpoint(f *testing.F) {
	const prefix = `{"ledger":{"current":{"revision":"r"}},"snapshots":{"r":`
	f.Add([]byte(prefix + `{"name":"a","digest":"0123456789abcdef",` +
		`"pod":{"spec":{"containers":[{"image":"i"}],"volumes":[{"name":"v"}]}},` +
		`"volumes":[{"name":"v","files":[{"path":"f","data":"aGk="}]}]}}}`))
	f.Add([]byte(prefix + `{"name":"../a","digest":"../../x","pod":{},"volumes":[{"name":"v"}]}}}`))
	f.Add([]byte(prefix + `{}}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		var kept podcopy.Stored
		if json.Unmarshal(data, &kept) != nil || kept.Check() != nil {
			return
		}
		outer := t.TempDir()
		for _, s := range kept.All() {
			_, _ = s.Images(), s.UsesHostPorts()
			if !isTagOf(newTag(s), s) {
				t.Fatal("its static pod would not be known again")
			}
			_, _ = s.WriteVolumes(filepath.Join(outer, "a", "root"))
		}
		for _, dir := range []string{outer, filepath.Join(outer, "a")} {
			if entries, _ := os.ReadDir(dir); len(entries) > 1 {
				t.Fatalf("it wrote outside its directory: %v", entries)
			}
		}
	})
}
