package upgrade

import (
	"slices"
	"strings"
	"unicode"
)

// argument is a flag with its value, or a word that is no flag.
type argument struct {
	// name is empty for what is no flag. value begins with "=", unless there is none.
	name, value string
	// words are as written, in the container's field.
	words []string
	field string
}

// argumentFields make up one command line, and a user may move a flag from one to the other.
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

// isFlag does not hold for "--", nor for a negative number.
func isFlag(word string) bool {
	name := strings.TrimLeft(word, "-")
	return name != word && name != "" && unicode.IsLetter(rune(name[0]))
}

// mergeFlags touches only the flags whose values differ between before and after. They keep their place, and new ones go last.
func mergeFlags(before, after, live []argument) []argument {
	merged := slices.Clone(live)
	seen := map[string]bool{"": true}
	for _, arg := range slices.Concat(after, before) {
		if seen[arg.name] {
			continue
		}
		seen[arg.name] = true
		old, now, present := named(before, arg.name), named(after, arg.name), named(live, arg.name)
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

// mergeValues decides on the occurrences of one flag that bootlet changes.
func mergeValues(before, after, live []argument) []argument {
	own := slices.DeleteFunc(slices.Clone(after), func(a argument) bool { return hasValue(before, a) && !hasValue(live, a) })
	users := slices.DeleteFunc(slices.Clone(live), func(a argument) bool { return hasValue(before, a) || hasValue(after, a) })
	switch {
	case len(own) == 0 || len(users) == len(live):
		// The user's values stood instead of bootlet's, not beside them.
		return own
	case own[0].name == "service-account-issuer":
		// The first issuer signs.
		return append(own, users...)
	}
	// A flag that gathers its values keeps the user's, and one that takes its last gets bootlet's.
	return append(users, own...)
}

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

func named(all []argument, name string) []argument {
	return slices.DeleteFunc(slices.Clone(all), func(a argument) bool { return a.name != name })
}

func hasValue(all []argument, arg argument) bool {
	return slices.ContainsFunc(all, func(a argument) bool { return a.value == arg.value })
}

func sameValues(a, b []argument) bool {
	return slices.EqualFunc(a, b, func(a, b argument) bool { return a.value == b.value })
}
