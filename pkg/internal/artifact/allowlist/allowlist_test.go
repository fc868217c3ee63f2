package allowlist

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func saved(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kubelet-sources.yaml")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func checkResults(r Rules) []error {
	return []error{r.CheckImage("example.com/kubelet:v1"), r.CheckRelease(), r.CheckBinary(strings.Repeat("a", 64))}
}

func TestFileRefusesWhatItDoesNotAllow(t *testing.T) {
	// refusals names the field that each of checkResults should point to, or "" for none.
	for text, refusals := range map[string][3]string{
		"{}":             {"images", "releases", ""},
		"releases: true": {"images", "", ""},
		"\ufeffimages:\r\n- example.com\r\nreleases: false\r\n":               {"", "releases", ""},
		"checksums: [" + strings.Repeat("A", 64) + "]":                        {"images", "releases", ""},
		"releases: true\nchecksums: [" + strings.Repeat("b", 64) + "]":        {"images", "", "checksums"},
		"images: [example.com]\nchecksums: [" + strings.Repeat("b", 64) + "]": {"", "releases", "checksums"},
	} {
		path := saved(t, text)
		rules, err := Load(path)
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		for i, err := range checkResults(rules) {
			cause, fix, _ := strings.Cut(fmt.Sprint(err), "\n")
			field := refusals[i]
			if (err == nil) != (field == "") || err != nil && (!strings.Contains(cause, path) || !strings.Contains(fix, field)) {
				t.Errorf("%q, check %d: got %v, want a refusal by %q", text, i, err, field)
			}
		}
	}
}

func TestMissingFileAllowsEverything(t *testing.T) {
	rules, err := Load(filepath.Join(t.TempDir(), "none", "sources.yaml"))
	if got := append(checkResults(rules), err); slices.ContainsFunc(got, func(err error) bool { return err != nil }) {
		t.Error(got)
	}
}

func TestUnreadableFileRefusesEverything(t *testing.T) {
	dangling := filepath.Join(t.TempDir(), "link")
	if err := os.Symlink("gone", dangling); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{
		dangling:                                     "no such file",
		t.TempDir():                                  "is a directory",
		saved(t, "# nothing\n"):                      "it is empty",
		saved(t, strings.Repeat("#", 64<<10+1)):      "64 KiB",
		saved(t, "images: [a\n"):                     "not valid YAML",
		saved(t, "releases: true\nimage: [a]"):       ":2: image: unknown field; write images",
		saved(t, "images: example.com"):              "expected a list",
		saved(t, "images:\n- example.com\n-\n"):      ":3: images[1]: not a repository",
		saved(t, "images: [https://a.example]"):      "no scheme",
		saved(t, "images: [a.example/*]"):            "wildcard",
		saved(t, "images: [/]"):                      "not a repository",
		saved(t, "images: [a.example/k:v1]"):         "tag or digest",
		saved(t, "images: ['kubelet:v1.34.0']"):      "tag or digest",
		saved(t, "releases: true\nchecksums: [abc]"): ":2: checksums[0]: not a SHA-256",
	} {
		rules, err := Load(path)
		for _, err := range append(checkResults(rules), err) {
			if text := fmt.Sprint(err); !strings.Contains(text, want) || !strings.Contains(text, path) {
				t.Errorf("got %v, want the path and %q", err, want)
			}
		}
	}
}

func allows(t *testing.T, entry, image string) bool {
	t.Helper()
	prefixes, err := prefixesOf(entry)
	if err != nil {
		t.Fatalf("%s: %v", entry, err)
	}
	return Rules{path: File, prefixes: prefixes}.CheckImage(image) == nil
}

func TestImagesMatch(t *testing.T) {
	for _, c := range []struct {
		entry, image string
		want         bool
	}{
		{"a.example/team/kubelet", "a.example/team/kubelet:v1@sha256:00", true},
		{"a.example/team/", "A.example/team/kubelet", true},
		{"a.example/team", "a.example/team-two/kubelet", false},
		{"a.example/team", "a.example/team/../other/kubelet", false},
		{"a.example", "a.example/kubelet", true},
		{"a.example", "a.example.org/kubelet", false},
		{"a.example", "a.example:5000/kubelet", false},
		{"a.example", "a.example:v1", false},
		{"a.example", "b.example/a.example/kubelet", false},
		{"registry:5000", "registry:5000/kubelet:v1", true},
		{"[::1]:5000", "[::1]:5000/kubelet", true},
		{"localhost", "localhost/kubelet:v1", true},
		{"localhost", "localhost", false},
		{"kubelet", "docker.io/library/kubelet:v1", true},
		{"kubelet", "kubelet/other", false},
		{"docker.io/kubelet", "kubelet:v1", true},
		{"docker.io/library", "kubelet", true},
		{"docker.io/acme", "acme/kubelet", true},
		{"acme/", "index.docker.io/acme/kubelet", true},
		{"acme/kubelet", "docker.io/acme/kubelet", true},
		{"acme/kubelet", "a.example/acme/kubelet", false},
		{"docker.io", "acme/kubelet", true},
		{"docker.io", "", false},
	} {
		if got := allows(t, c.entry, c.image); got != c.want {
			t.Errorf("%s allows %s: got %t", c.entry, c.image, got)
		}
	}
}

func TestPrefixesMatchWholeSegments(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	segments := func(atLeast int) []string {
		name := []string{pick("a.example", "a.example:1", "a.example:10")}
		for range atLeast + random.IntN(3) {
			name = append(name, pick("k", "k-k"))
		}
		return name
	}
	for range 500 {
		prefix, repository := segments(0), segments(1)
		want := slices.Equal(prefix, repository[:min(len(prefix), len(repository))])
		entry, image := strings.Join(prefix, "/")+pick("", "/"), strings.Join(repository, "/")+pick("", ":k", "@sha256:00", ":1@sha256:00")
		if got := allows(t, entry, image); got != want {
			t.Fatalf("%s allows %s: got %t", entry, image, got)
		}
	}
}
