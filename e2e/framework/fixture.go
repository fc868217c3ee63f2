//go:build e2e

package framework

import (
	"embed"
	"testing"
)

//go:embed testdata
var testdata embed.FS

// Fixture returns the content of a file in this package's testdata directory. The files are embedded, so a compiled test binary
// does not need the source tree to read them.
func Fixture(t *testing.T, name string) string {
	t.Helper()
	content, err := testdata.ReadFile("testdata/" + name)
	Must(t, err)
	return string(content)
}
