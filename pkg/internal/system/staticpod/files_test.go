package staticpod

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func manifestOf(namespace, name, checkpointOf string) string {
	return fmt.Sprintf("kind: Pod\nmetadata: {namespace: %s, name: %s, labels: {%s: %q}}\n",
		namespace, name, names.CheckpointOfLabel, checkpointOf)
}

func directoryOf(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		testutil.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return dir
}

func expectFiles(t *testing.T, dir string, want map[string]string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	testutil.NoError(t, err)
	got := map[string]string{}
	for _, entry := range entries {
		content, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		testutil.NoError(t, err)
		got[entry.Name()] = string(content)
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestCopiesAreKnownByTheirContent(t *testing.T) {
	etcd := manifestOf(names.Namespace, "etcd", "")
	dir := directoryOf(t, map[string]string{
		"etcd.yaml": etcd, ".etcd.yaml.swp": etcd, "etcd.yaml.bak": etcd, "etcd.yaml~": "\ufeff" + strings.ReplaceAll(etcd, "\n", "\r\n"),
		"as.json":          `{"kind": "Pod", "metadata": {"name": "etcd", "namespace": "kube-system"}}`,
		"temporary.old":    manifestOf(names.Namespace, "bootstrap-kube-apiserver", ""),
		"standin.old":      manifestOf("other", "dns-checkpoint-0123456789", "dns"),
		"etcd-events.yaml": manifestOf(names.Namespace, "etcd-events", ""),
		"own-etcd.yaml":    manifestOf("default", "etcd", ""),
		"own-job.yaml":     manifestOf(names.Namespace, "db-checkpoint-0123456789", ""),
		"etcd.yaml.notes":  "name: etcd\n\t:",
	})
	testutil.NoError(t, os.Symlink("etcd.yaml", filepath.Join(dir, "link")))
	testutil.NoError(t, os.Mkdir(filepath.Join(dir, "old"), 0o700))
	testutil.NoError(t, syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600))
	copies, err := Copies(dir)
	testutil.NoError(t, err)
	got := map[string]string{}
	for _, c := range copies {
		got[filepath.Base(c.Path)] = filepath.Base(c.Original)
	}
	want := map[string]string{
		"etcd.yaml.bak": "etcd.yaml", "etcd.yaml~": "etcd.yaml", "as.json": "etcd.yaml", "link": "etcd.yaml",
		"temporary.old": "bootstrap-kube-apiserver.yaml", "standin.old": "dns-checkpoint.yaml",
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestAChangeDisablesCopiesAndLosesNone(t *testing.T) {
	old, other := manifestOf(names.Namespace, "etcd", ""), manifestOf(names.Namespace, "bootstrap-kube-scheduler", "")
	files := map[string]string{"etcd.yaml": old, "etcd.yaml.bak": old, "other.bak": other}
	dir := directoryOf(t, files)
	path := filepath.Join(dir, "etcd.yaml")
	var warnings []string
	warn := func(warning string) { warnings = append(warnings, warning) }

	testutil.NoError(t, Write(path, []byte(old), warn))
	expectFiles(t, dir, files)

	changed := old + "spec: {}\n"
	testutil.NoError(t, Write(path, []byte(changed), warn))
	expectFiles(t, dir, map[string]string{"etcd.yaml": changed, ".etcd.yaml.bak.disabled": old, "other.bak": other})

	testutil.NoError(t, os.WriteFile(path+".bak", []byte(changed), 0o600))
	testutil.NoError(t, Remove(path, warn))
	expectFiles(t, dir, map[string]string{".etcd.yaml.bak.disabled": old, ".etcd.yaml.bak.2.disabled": changed, "other.bak": other})
	if len(warnings) != 2 || !strings.Contains(warnings[0], path+".bak to .etcd.yaml.bak.disabled") {
		t.Errorf("it warned of %q", warnings)
	}
}
