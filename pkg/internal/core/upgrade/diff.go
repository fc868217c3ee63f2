package upgrade

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// A diff is stored in an Operation's status, which must stay small, and which more people can read than the settings.
const (
	maxDiffLines = 200
	maxShown     = 120
	hidden       = "***"
)

// Diff returns one short line for each changed setting, with secrets hidden. After 200 lines it only counts the rest.
func Diff(before, after config.Cluster) []string {
	var lines []string
	old := fieldsOf(&before)
	for i, f := range fieldsOf(&after) {
		lines = append(lines, diffValue(f.path, old[i].jsonValue(), f.jsonValue())...)
	}
	if rest := len(lines) - maxDiffLines; rest > 0 {
		return append(lines[:maxDiffLines], fmt.Sprintf("and %d more", rest))
	}
	return lines
}

// diffValue returns Diff's lines for one decoded JSON value: by key for an object, and by item for a list.
func diffValue(path string, before, after any) []string {
	var lines []string
	switch {
	case same(before, after):
		return nil
	case as[object](before) != nil || as[object](after) != nil:
		old, now := as[object](before), as[object](after)
		for _, key := range keysOf(old, now) {
			lines = append(lines, diffValue(path+"."+key, old[key], now[key])...)
		}
	case as[[]any](before) != nil || as[[]any](after) != nil:
		old, now := as[[]any](before), as[[]any](after)
		for _, item := range without(old, now) {
			lines = append(lines, truncate(path)+": - "+formatValue(path, item))
		}
		for _, item := range without(now, old) {
			lines = append(lines, truncate(path)+": + "+formatValue(path, item))
		}
		if lines == nil && len(old) > 0 {
			lines = append(lines, truncate(path)+": reordered")
		}
	}
	if lines == nil {
		return []string{truncate(path) + ": " + formatValue(path, before) + " -> " + formatValue(path, after)}
	}
	return lines
}

// without returns items with one occurrence of each of others removed.
func without(items, others []any) []any {
	left := slices.Clone(items)
	for _, other := range others {
		if i := slices.IndexFunc(left, func(item any) bool { return same(item, other) }); i >= 0 {
			left = slices.Delete(left, i, i+1)
		}
	}
	return left
}

// formatValue formats the value of the setting at path, or an item of it, and masks what may be a secret.
func formatValue(path string, value any) string {
	text, isText := value.(string)
	if value == nil {
		return "unset"
	} else if path == "registries" {
		// An entry may hold a password.
		text = as[string](as[object](value)["name"])
	} else if strings.HasPrefix(path, "kubelet.config.staticPodURLHeader") {
		text = hidden
	} else if !isText {
		data, _ := json.Marshal(value) // it was decoded from JSON
		text = string(data)
	}
	if name, _, hasValue := strings.Cut(text, "="); strings.HasSuffix(path, ".extraArgs") && hasValue && suggestsSecret(name) {
		text = name + "=" + hidden
	} else if isText && suggestsSecret(path) {
		text = hidden
	}
	// A token may be in a URL's user name, and a password may hold any character.
	return truncate(regexp.MustCompile(`(?s)://.*@`).ReplaceAllLiteralString(text, "://"+hidden+"@"))
}

func suggestsSecret(name string) bool {
	return regexp.MustCompile(`(?i)pass(w|phrase|\b)|pwd|secret|token|key|credential|bearer`).MatchString(name)
}

// truncate makes text one printable line of at most maxShown characters, and marks a cut with "...".
func truncate(text string) string {
	runes := []rune(ui.SafeLine(text))
	if len(runes) > maxShown {
		return string(runes[:maxShown]) + "..."
	}
	return string(runes)
}
