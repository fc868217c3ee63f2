package kubeletconfig

import (
	"slices"
	"strings"
)

// Flags is a kubelet's command line, without the program.
type Flags []string

// flag is one option, with the one or two words that give it.
type flag struct {
	name, value string
	words       []string
}

// parse needs no list of boolean flags: a kubelet takes no arguments, so a bare word is the value of the flag before it.
func (f Flags) parse() []flag {
	var flags []flag
	for _, word := range f {
		if last := len(flags) - 1; last >= 0 && !strings.HasPrefix(word, "-") {
			flags[last].value, flags[last].words = word, append(flags[last].words, word)
			continue
		}
		name, value, _ := strings.Cut(strings.TrimLeft(word, "-"), "=")
		flags = append(flags, flag{name: strings.ReplaceAll(name, "_", "-"), value: value, words: []string{word}})
	}
	return flags
}

// Get returns the value that counts: the last.
func (f Flags) Get(name string) (value string, given bool) {
	for _, flag := range slices.Backward(f.parse()) {
		if flag.name == name {
			return flag.value, true
		}
	}
	return "", false
}

// Has reports whether a flag is given.
func (f Flags) Has(name string) bool {
	_, given := f.Get(name)
	return given
}

// List gives the comma-separated items of every use of a flag.
func (f Flags) List(name string) (items []string) {
	for _, flag := range f.parse() {
		if flag.name == name {
			items = append(items, strings.FieldsFunc(flag.value, func(r rune) bool { return r == ',' })...)
		}
	}
	return items
}

// Pairs reads a flag's List as keys and values. Of two for one key, the later counts.
func (f Flags) Pairs(name, separator string) map[string]string {
	pairs := map[string]string{}
	for _, item := range f.List(name) {
		key, value, _ := strings.Cut(item, separator)
		pairs[strings.TrimSpace(key)] = strings.TrimSpace(value)
	}
	return pairs
}

// WithoutConfig leaves out the flags that name config files.
func (f Flags) WithoutConfig() Flags {
	var rest Flags
	for _, flag := range f.parse() {
		if flag.name != "config" && flag.name != "config-dir" {
			rest = append(rest, flag.words...)
		}
	}
	return rest
}

// Differences names the flags that the two command lines do not give alike. It shows no value.
func (f Flags) Differences(other Flags) []string {
	byName := func(flags Flags) map[string][]string {
		values := map[string][]string{}
		for _, flag := range flags.parse() {
			values[flag.name] = append(values[flag.name], flag.value)
		}
		return values
	}
	mine, theirs := byName(f), byName(other)
	var differing []string
	for _, flag := range slices.Concat(f.parse(), other.parse()) {
		if !slices.Equal(mine[flag.name], theirs[flag.name]) {
			differing = append(differing, "--"+flag.name)
		}
	}
	slices.Sort(differing)
	return slices.Compact(differing)
}
