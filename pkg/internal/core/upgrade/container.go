package upgrade

import (
	"slices"
	"strings"
	"unicode"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
)

// mergeContainer is mergeValue for a container. Its image and its flags have their own rules.
func mergeContainer(before, after, live object) object {
	merged := mergeObject(before, after, live)
	setOrDelete(merged, "image", mergeImage(as[string](before["image"]), as[string](after["image"]), as[string](live["image"])))
	words := map[string][]any{}
	for _, arg := range mergeFlags(argumentsOf(before), argumentsOf(after), argumentsOf(live)) {
		for _, word := range arg.words {
			words[arg.field] = append(words[arg.field], word)
		}
	}
	for _, field := range argumentFields() {
		setOrDelete(merged, field, absentIfEmpty(words[field], live[field]))
	}
	return merged
}

// mergeImage returns the image with bootlet's new tag. It keeps a repository that the user chose, but drops a digest, which
// would keep the old version running.
func mergeImage(before, after, live string) string {
	oldRepository, oldTag := names.SplitImage(before)
	_, tag := names.SplitImage(after)
	repository, _ := names.SplitImage(live)
	switch {
	case before == after:
		return live
	case repository == oldRepository:
		return after
	case tag == oldTag:
		return live
	}
	return repository + ":" + tag
}

// argument is a flag with its value, or a word that is not a flag. Unlike cmdline.Flags it keeps the spelling, to write it back.
type argument struct {
	// name is empty for a word that is not a flag. value begins with "=", unless there is none.
	name, value string
	// words are the argument as it is written in field, which is "command" or "args".
	words []string
	field string
}

// argumentFields lists the fields of a container that make up its command line. A user may move a flag from one to the other.
func argumentFields() []string { return []string{"command", "args"} }

func argumentsOf(container object) []argument {
	var all []argument
	for _, field := range argumentFields() {
		var words []string
		for _, word := range as[[]any](container[field]) {
			words = append(words, as[string](word))
		}
		all = append(all, parseArguments(field, words)...)
	}
	return all
}

// parseArguments reads --name=value, --name value and -v=2. No component takes other words after its flags.
func parseArguments(field string, words []string) []argument {
	var all []argument
	for i := 0; i < len(words); i++ {
		arg := argument{words: []string{words[i]}, field: field}
		if isFlag(words[i]) {
			name, value, joined := strings.Cut(strings.TrimLeft(words[i], "-"), "=")
			arg.name = strings.ReplaceAll(name, "_", "-")
			if joined {
				arg.value = "=" + value
			} else if i+1 < len(words) && !isFlag(words[i+1]) && words[i+1] != "--" {
				i++
				arg.value = "=" + words[i]
				arg.words = append(arg.words, words[i])
			}
		}
		all = append(all, arg)
	}
	return all
}

// isFlag reports whether a word starts with dashes and a letter, which excludes "--" and negative numbers.
func isFlag(word string) bool {
	name := strings.TrimLeft(word, "-")
	return name != word && name != "" && unicode.IsLetter(rune(name[0]))
}

// mergeFlags is mergeValue for a command line. It changes only the flags that differ between before and after, in place. New
// ones go last.
func mergeFlags(before, after, live []argument) []argument {
	merged := slices.Clone(live)
	seen := map[string]bool{"": true}
	for _, arg := range slices.Concat(after, before) {
		if seen[arg.name] {
			continue
		}
		seen[arg.name] = true
		old, now, present := withName(before, arg.name), withName(after, arg.name), withName(live, arg.name)
		removedByUser := len(old) > 0 && len(present) == 0
		if sameValues(old, now) || removedByUser {
			continue
		}
		if wanted := mergeValues(old, now, present); !sameValues(wanted, present) {
			merged = replaceFlag(merged, arg.name, wanted)
		}
	}
	return merged
}

// mergeValues returns the occurrences that one changed flag should have: bootlet's new values, and those that the user added.
func mergeValues(before, after, live []argument) []argument {
	own := slices.DeleteFunc(slices.Clone(after), func(a argument) bool { return hasValue(before, a) && !hasValue(live, a) })
	users := slices.DeleteFunc(slices.Clone(live), func(a argument) bool { return hasValue(before, a) || hasValue(after, a) })
	switch {
	case len(own) == 0 || len(users) == len(live):
		// The user's values replaced bootlet's, and were not added to them.
		return own
	case own[0].name == "service-account-issuer":
		// Only the first issuer is used for new tokens.
		return append(own, users...)
	}
	// A flag that accumulates values keeps the user's, and a flag that uses its last value gets bootlet's.
	return append(users, own...)
}

// replaceFlag replaces all occurrences of a flag, at the position of the first. If there is none, it appends the new ones.
func replaceFlag(all []argument, name string, with []argument) []argument {
	isIt := func(a argument) bool { return a.name == name }
	place := slices.IndexFunc(all, isIt)
	if place < 0 {
		return append(all, with...)
	}
	for i := range with {
		with[i].field = all[place].field
	}
	return slices.Insert(slices.DeleteFunc(all, isIt), place, with...)
}

func withName(all []argument, name string) []argument {
	return slices.DeleteFunc(slices.Clone(all), func(a argument) bool { return a.name != name })
}

func hasValue(all []argument, arg argument) bool {
	return slices.ContainsFunc(all, func(a argument) bool { return a.value == arg.value })
}

func sameValues(a, b []argument) bool {
	return slices.EqualFunc(a, b, func(a, b argument) bool { return a.value == b.value })
}
