package assetdir

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/released"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
)

func TestReleasedAssetDirectory(t *testing.T) {
	dir := released.Dir(t, "assets")
	assets, err := Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	var stored struct {
		Data struct{ Cluster json.RawMessage }
	}
	if err := json.Unmarshal(released.File(t, "assets/"+stateFileName), &stored); err != nil {
		t.Fatal(err)
	}
	released.ExpectNoLoss(t, stored.Data.Cluster, assets.Cluster)

	dayAfter := pki.Certificates(released.File(t, "assets/tls/ca.crt"))[0].NotBefore.Add(24 * time.Hour)
	if err := Render(t.Context(), dir, assets.Cluster, dayAfter); err != nil {
		t.Fatalf("it cannot be rendered again: %v", err)
	}
	if _, err := Open(dir); err != nil {
		t.Errorf("after another render: %v", err)
	}
	for _, name := range released.Names(t, "assets/tls") {
		if !strings.HasSuffix(name, ".key") && name != "encryption.yaml" {
			continue
		}
		if now, err := os.ReadFile(filepath.Join(dir, "tls", name)); !bytes.Equal(now, released.File(t, "assets/tls/"+name)) {
			t.Errorf("another render has replaced %s (%v)", name, err)
		}
	}
}
