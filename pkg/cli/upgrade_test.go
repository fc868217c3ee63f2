package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestReadClusterFields(t *testing.T) {
	path := filepath.Join(t.TempDir(), "c.yaml")
	read := func(fields string) (json.RawMessage, error) {
		testutil.NoError(t, os.WriteFile(path, []byte("\ufeffapiVersion: bootlet.io/v1alpha1\r\nkind: Cluster\r\n"+fields), 0o600))
		return readClusterFields(path)
	}
	var got config.Cluster
	testutil.NoError(t, json.Unmarshal(testutil.Must(read("scheduler:\r\n  extraArgs: [--v=2]\r\n")), &got))
	if !slices.Equal(got.Scheduler.ExtraArgs, []string{"--v=2"}) || got.KubernetesVersion != "" {
		t.Errorf("want only the file's fields, got %+v", got)
	}
	_, err := read("extraSans: [a]\r\n")
	if !strings.Contains(fmt.Sprint(err), "c.yaml:3: extraSans: unknown field; write extraSANs") {
		t.Errorf("got %v", err)
	}
}
