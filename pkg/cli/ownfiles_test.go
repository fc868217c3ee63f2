package cli

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func archiveOf(t *testing.T, names ...string) []byte {
	t.Helper()
	var archive bytes.Buffer
	files := tar.NewWriter(&archive)
	var errs []error
	for _, name := range names {
		errs = append(errs, files.WriteHeader(&tar.Header{Name: name}))
	}
	if err := errors.Join(append(errs, files.Close())...); err != nil {
		t.Fatal(err)
	}
	return archive.Bytes()
}

func TestNoCommandReplacesAnotherProgramsFile(t *testing.T) {
	sources := newBundleSources(t)
	var compressed bytes.Buffer
	zipped := gzip.NewWriter(&compressed)
	_, err := zipped.Write(archiveOf(t, "notes.txt"))
	if err := errors.Join(err, zipped.Close()); err != nil {
		t.Fatal(err)
	}
	for name, content := range map[string][]byte{
		"cluster.yaml": []byte("kind: Cluster\n"),
		"image.tar":    archiveOf(t, "oci-layout", "index.json", "manifest.json", "blobs/", "blobs/sha256/", "blobs/sha256/0"),
		"app.tar":      archiveOf(t, "bundle.json"),
		"notes.tar.gz": compressed.Bytes(),
	} {
		for _, line := range []string{
			"image build 1.34.3 --from amd64 --file ",
			"bundle create --mirror " + sources.url + "/cache --arch " + sources.arch + " ",
			"diagnose --kubeconfig missing.conf --archive ",
		} {
			if err := os.WriteFile(name, content, 0o600); err != nil {
				t.Fatal(err)
			}
			status, _, errOut := runLine(t, strings.Fields(line+name)...)
			after, _ := os.ReadFile(name)
			if status == exitDone || !strings.Contains(errOut, name+" exists and is not ") || !bytes.Equal(after, content) {
				t.Errorf("%s%s: status %d, file kept: %t\n%s", line, name, status, bytes.Equal(after, content), errOut)
			}
		}
	}
}

func TestImageBuildReplacesAnEmptyFileAndItsOwnArchive(t *testing.T) {
	setUpImageBuild(t)
	if err := os.WriteFile("out.tar", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, line := range []string{"1.34.3 --arch amd64,arm64", "1.33.4 --from arm64 --tag example.com/mine", "1.34.3 --from amd64"} {
		if _, err := imageBuild(t, line+" --file out.tar"); err != nil {
			t.Errorf("%s: %v", line, err)
		}
	}
}

func TestBundleCreateRemovesWhatAKilledRunLeftAndKeepsARunningOnesFiles(t *testing.T) {
	sources := newBundleSources(t)
	temporary := func() []string {
		beside, _ := filepath.Glob(".*")
		scratch, _ := filepath.Glob(filepath.Join(os.Getenv("TMPDIR"), "*"))
		return append(beside, scratch...)
	}
	// While the first run waits for a layer, a second runs from start to end.
	var left []string
	second := func() {
		left = temporary()
		if status, _, errOut := sources.create(t, "b.tar"); status != exitDone {
			t.Errorf("the second run: %s", errOut)
		}
	}
	sources.beforeNextLayer.Store(&second)
	if status, _, errOut := sources.create(t, "b.tar"); status != exitDone || len(left) != 2 {
		t.Fatalf("the first run had %v: %s", left, errOut)
	}

	// A kill leaves what the first run had at that instant.
	users := []string{".b.tar20300501", ".bootlet-notes.partial"}
	err := errors.Join(os.WriteFile(left[0], []byte("half"), 0o644), os.MkdirAll(filepath.Join(left[1], "store"), 0o700),
		os.WriteFile(users[0], nil, 0o600), os.WriteFile(users[1], nil, 0o600))
	if err != nil {
		t.Fatal(err)
	}
	if status, _, errOut := sources.create(t, "b.tar"); status != exitDone || strings.Join(temporary(), " ") != strings.Join(users, " ") {
		t.Errorf("the next run leaves %v, want %v\n%s", temporary(), users, errOut)
	}
}
