//go:build linux

package cli

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// manual returns the text of each page, by its path.
func manual(t *testing.T) map[string]string {
	t.Helper()
	paths, err := filepath.Glob("../../docs/*.md")
	if err != nil {
		t.Fatal(err)
	}
	pages := map[string]string{}
	for _, path := range append(paths, "../../README.md", "../../CONTRIBUTING.md", "../../CHANGELOG.md") {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		pages[path] = string(text)
	}
	return pages
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	link := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)
	heading, dropped := regexp.MustCompile(`(?m)^#+ (.+)$`), regexp.MustCompile(`[^a-z0-9 -]`)
	pages := manual(t)
	for path, text := range pages {
		if name := strings.TrimPrefix(path, "../../"); name != "README.md" && !strings.Contains(pages["../../README.md"], "]("+name) {
			t.Errorf("the README does not lead to %s", name)
		}
		for _, match := range link.FindAllStringSubmatch(text, -1) {
			target, anchor := path, match[2]
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(path), match[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", path, err)
			}
			if anchor != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(pages[target], -1), func(h []string) bool {
				return strings.ReplaceAll(dropped.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-") == anchor
			}) {
				t.Errorf("%s: %s has no heading for #%s", path, target, anchor)
			}
		}
	}
}

func TestTheManualsCommandsAndFlagsExist(t *testing.T) {
	// A command follows a backtick, a prompt or sudo, or begins a line of a shell's block.
	inline := regexp.MustCompile("(?:`|\\$ |sudo |sudo \\./|-- |command: )bootlet ([a-z][^`#|>\n]*)")
	block, line := regexp.MustCompile("(?s)```sh\n.*?```"), regexp.MustCompile("(?m)^bootlet ([^#|>\n]*)")
	for path, text := range manual(t) {
		blocks := strings.Join(block.FindAllString(text, -1), "\n")
		for _, match := range append(inline.FindAllStringSubmatch(text, -1), line.FindAllStringSubmatch(blocks, -1)...) {
			cmd, rest, err := newRoot(io.Discard).Find(strings.Fields(match[1]))
			if err != nil || cmd.HasSubCommands() && len(rest) > 0 && !strings.HasPrefix(rest[0], "-") {
				t.Errorf("%s: there is no command 'bootlet %s'", path, match[1])
				continue
			}
			cmd.InitDefaultHelpFlag()
			for _, word := range rest {
				if name, long := strings.CutPrefix(strings.Split(word, "=")[0], "--"); long && cmd.Flag(name) == nil {
					t.Errorf("%s: %s has no --%s", path, cmd.CommandPath(), name)
				}
			}
		}
	}
}
