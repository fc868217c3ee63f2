package backup

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"filippo.io/age"

	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestAnAgeFileThatIsNoBackupIsNotReplaced(t *testing.T) {
	s, _ := newSource(t)
	key := testutil.Must(age.GenerateX25519Identity()).Recipient()
	path, diary := filepath.Join(t.TempDir(), "diary.age"), seal(bytes.Repeat([]byte("dear diary"), 5000), key)
	check(os.WriteFile(path, diary, 0o600))
	_, err := s.save(t.Context(), path, []string{key.String()})
	expect(t, err, path+" is encrypted, and nothing marks it as a backup")
	if !bytes.Equal(testutil.Must(os.ReadFile(path)), diary) {
		t.Error("the file was replaced")
	}
}

func TestAnEncryptedBackupIsReplacedOnlyByAnEncryptedOne(t *testing.T) {
	s, _ := newSource(t)
	path := filepath.Join(t.TempDir(), "backup.tar.age")
	classic := testutil.Must(age.GenerateX25519Identity()).Recipient().String()
	hybrid := testutil.Must(age.GenerateHybridIdentity()).Recipient().String()
	for _, recipients := range [][]string{{classic}, {hybrid, hybrid}, {classic, classic}} {
		if _, err := s.save(t.Context(), path, recipients); err != nil {
			t.Fatal(err)
		}
	}
	_, err := s.save(t.Context(), path, nil)
	expect(t, err, "this backup would not be")
}

func TestAFileThatAppearsDuringASaveIsNotReplaced(t *testing.T) {
	s, store := newSource(t)
	path := filepath.Join(t.TempDir(), "backup")
	store.onSnapshot = func() { check(os.WriteFile(path, []byte("notes"), 0o600)) }
	_, err := s.save(t.Context(), path, nil)
	expect(t, err, "is not a backup")
	if string(testutil.Must(os.ReadFile(path))) != "notes" {
		t.Error("the file was replaced")
	}
}

func anyRoom(string) error { return nil }
