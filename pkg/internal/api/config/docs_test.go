package config

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

// examples are the manual's Cluster files.
func examples(t testing.TB) (found []string) {
	t.Helper()
	pages, _ := filepath.Glob("../../../../docs/*.md")
	for _, page := range pages {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, example := range regexp.MustCompile("(?s)```yaml\n(apiVersion: \\S+\nkind: Cluster\n.*?)```").FindAllSubmatch(text, -1) {
			found = append(found, string(example[1]))
		}
	}
	if len(found) == 0 {
		t.Fatal("the manual has no example")
	}
	return found
}

func TestTheManualsExamplesAreValid(t *testing.T) {
	for _, example := range examples(t) {
		mustResolve(t, Sources{Host: testHost(), File: save(t, example)})
	}
}
