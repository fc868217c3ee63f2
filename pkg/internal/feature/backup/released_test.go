package backup

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/api/released"
)

func TestReleasedBackup(t *testing.T) {
	unzipped, err := gzip.NewReader(bytes.NewReader(released.File(t, "backup.tar.gz")))
	if err != nil {
		t.Fatal(err)
	}
	archive, err := io.ReadAll(unzipped)
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "backup.tar")
	if err := os.WriteFile(path, archive, 0o600); err != nil {
		t.Fatal(err)
	}
	var snapshot bytes.Buffer
	contents, err := Read(t.Context(), path, Keys{}, &snapshot)
	if err != nil {
		t.Fatal(err)
	}
	released.ExpectNoLoss(t, released.File(t, "output/backup-verify.json"), contents.Summary("/root/backup.tar"))
	if !bytes.Equal(contents.Files["pki/ca.key"], released.File(t, "assets/tls/ca.key")) {
		t.Error("the CA's key is not the cluster's")
	}
	if !bytes.Contains(snapshot.Bytes(), []byte("/registry/daemonsets/kube-system/keeper")) {
		t.Error("the snapshot lacks the cluster's objects")
	}
}
