// Package released gives tests the files that the last release stored and printed. Only tests use it.
//
// hack/record-release.sh wrote them on lab nodes, so their keys and tokens give access to nothing. They are never edited:
// if a test cannot read one, bootlet could not read users' own files either.
package released

import (
	"embed"
	"encoding/json"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

// Commit is the commit of that release.
const Commit = "c333c67"

//go:embed all:testdata
var testdata embed.FS

// The nodes whose files are kept, each below a directory of this name.
const (
	ControlPlane = "control-plane"
	Worker       = "worker"
	Adopted      = "adopted"
)

func pathOf(name string) string { return path.Join("testdata", Commit, name) }

// File returns a file's content.
func File(t *testing.T, name string) []byte {
	t.Helper()
	content, err := testdata.ReadFile(pathOf(name))
	testutil.NoError(t, err)
	return content
}

// Names lists a directory.
func Names(t *testing.T, dir string) (names []string) {
	t.Helper()
	entries, err := testdata.ReadDir(pathOf(dir))
	testutil.NoError(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// Dir copies a directory to a temporary one, and returns its path. Git keeps no modes, so it makes everything private,
// as bootlet does for keys.
func Dir(t *testing.T, name string) string {
	t.Helper()
	source, err := fs.Sub(testdata, pathOf(name))
	testutil.NoError(t, err)
	top := filepath.Join(t.TempDir(), "copy")
	testutil.NoError(t, os.CopyFS(top, source))
	testutil.NoError(t, filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() {
			return os.Chmod(path, 0o700)
		}
		return os.Chmod(path, 0o600)
	}))
	return top
}

// State reads a state file as the named node had it, and fails the test if any of its data is lost.
func State[T any](t *testing.T, node string, file statefile.File[T]) T {
	t.Helper()
	dir := path.Join(node, file.Dir[0])
	file.Dir = statefile.Dir{Dir(t, dir)}
	value, err := file.Read()
	testutil.NoError(t, err)
	var stored struct{ Data json.RawMessage }
	testutil.NoError(t, json.Unmarshal(File(t, path.Join(dir, file.Name)), &stored))
	ExpectNoLoss(t, stored.Data, value)
	return value
}

// Objects returns a list of API objects, as kubectl printed it. It fails the test if there are none.
func Objects[T any](t *testing.T, list string) []*T {
	t.Helper()
	var printed struct{ Items []*T }
	testutil.NoError(t, json.Unmarshal(File(t, "objects/"+list+".json"), &printed))
	if len(printed.Items) == 0 {
		t.Fatalf("the list %s is empty", list)
	}
	return printed.Items
}

// Object returns one of Objects by its name.
func Object[T any, P interface {
	*T
	metav1.Object
}](t *testing.T, list, name string) *T {
	t.Helper()
	for _, object := range Objects[T](t, list) {
		if P(object).GetName() == name {
			return object
		}
	}
	t.Fatalf("the list %s has no %s", list, name)
	return nil
}
