package backup

import (
	"io"
	"path/filepath"
	"testing"
)

// What has a name during the write is what a kill would leave.
func TestAKilledSaveLeavesNoFile(t *testing.T) {
	dir := t.TempDir()
	check(replaceFile(filepath.Join(dir, "backup"), anyRoom, func(file io.Writer) error {
		_, err := file.Write(make([]byte, 1<<20))
		if got := listing(dir); len(got) > 0 {
			t.Errorf("a kill would leave %q", got)
		}
		return err
	}))
	if got := listing(dir); len(got) != 1 || got[0] != "backup" {
		t.Errorf("the save left %q", got)
	}
}
