package backup

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestTheNewestBackupIsChosenByTheTimeInItsName(t *testing.T) {
	dir := t.TempDir()
	if _, err := (Buckets{}).Choose(t.Context(), dir); err == nil || !strings.Contains(err.Error(), "no backup") {
		t.Error(err)
	}
	const newest = "bootlet-a-1234abcd-20260301T000000Z.tar.age"
	for name, content := range map[string]string{
		newest: "", "bootlet-z-1234abcd-20260201T000000Z.tar": "", "operation-a-20260101T000000Z-v1.34.3.backup": "",
		"by-hand": manifestEntry + "\x00", "notes.tar": "other", ".bootlet-backup-1.partial": manifestEntry + "\x00",
	} {
		testutil.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	testutil.NoError(t, os.Chtimes(filepath.Join(dir, "by-hand"), time.Time{}, time.Date(2026, 2, 15, 0, 0, 0, 0, time.UTC)))
	var got []string
	for _, item := range testutil.Must(Buckets{}.List(t.Context(), dir)).Items {
		got = append(got, filepath.Base(item.Path)[:7])
	}
	if strings.Join(got, " ") != "operati bootlet by-hand bootlet" ||
		testutil.Must(Buckets{}.Choose(t.Context(), dir)) != filepath.Join(dir, newest) {
		t.Error(got)
	}
}
