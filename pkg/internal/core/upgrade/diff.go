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

// A diff goes into an object's status, which is small, and which more people may read than the settings.
const (
	maxDiffLines = 200
	maxShown     = 120
	hidden       = "***"
)

// Diff gives one short line for each change, with secrets hidden. After 200 lines it counts the rest.
func Diff(before, after config.Cluster) []string {
	var lines []string
	old := fieldsOf(&before)
	for i, f := range fieldsOf(&after) {
		lines = append(lines, diff(f.path, old[i].plain(), f.plain())...)
	}
	if rest := len(lines) - maxDiffLines; rest > 0 {
		return append(lines[:maxDiffLines], fmt.Sprintf("and %d more", rest))
	}
	return lines
}

func diff(path string, before, after any) []string {
	var lines []string
	switch {
	case same(before, after):
		return nil
	case as[object](before) != nil || as[object](after) != nil:
		old, now := as[object](before), as[object](after)
		for _, key := range keysOf(old, now) {
			lines = append(lines, diff(path+"."+key, old[key], now[key])...)
		}
	case as[[]any](before) != nil || as[[]any](after) != nil:
		old, now := as[[]any](before), as[[]any](after)
		for _, item := range without(old, now) {
			lines = append(lines, short(path)+": - "+show(path, item))
		}
		for _, item := range without(now, old) {
			lines = append(lines, short(path)+": + "+show(path, item))
		}
		if lines == nil && len(old) > 0 {
			lines = append(lines, short(path)+": reordered")
		}
	}
	if lines == nil {
		return []string{short(path) + ": " + show(path, before) + " -> " + show(path, after)}
	}
	return lines
}

// without takes each of others out of items, once.
func without(items, others []any) []any {
	left := slices.Clone(items)
	for _, other := range others {
		if i := slices.IndexFunc(left, func(item any) bool { return same(item, other) }); i >= 0 {
			left = slices.Delete(left, i, i+1)
		}
	}
	return left
}

// show gives the value of the field at path, or an item of it, with no secret.
func show(path string, value any) string {
	text, isText := value.(string)
	if value == nil {
		return "unset"
	} else if !isText {
		data, _ := json.Marshal(value) // it was decoded from JSON
		text = string(data)
	}
	if name, _, hasValue := strings.Cut(text, "="); strings.HasSuffix(path, ".extraArgs") && hasValue && suggestsSecret(name) {
		text = name + "=" + hidden
	} else if isText && suggestsSecret(path) {
		text = hidden
	}
	// A token may stand in a URL's user name, and a password may hold any character.
	return short(regexp.MustCompile(`(?s)://.*@`).ReplaceAllLiteralString(text, "://"+hidden+"@"))
}

func suggestsSecret(name string) bool {
	return regexp.MustCompile(`(?i)pass(w|phrase|\b)|pwd|secret|token|key|credential|bearer`).MatchString(name)
}

// short keeps text to a part of one line.
func short(text string) string {
	runes := []rune(ui.SafeLine(text))
	if len(runes) > maxShown {
		return string(runes[:maxShown]) + "..."
	}
	return string(runes)
}
