// Package cmdline reads the command lines and environment variables of Kubernetes' components as they and the kubelet do.
package cmdline

import (
	"iter"
	"slices"
	"strings"
)

// ShutdownDelayFlag makes an API server continue to serve for a while after it is told to stop.
const ShutdownDelayFlag = "--shutdown-delay-duration"

// Flags is the command line of a Kubernetes component. Its methods take flag names without dashes.
type Flags []string

// parsedFlag is one flag, with the one or two words that give it. A word that belongs to no flag has no name.
type parsedFlag struct {
	name, value string
	words       []string
}

// parse groups the words into flags, written as --name=value or as --name value. It needs no list of boolean flags:
// the components take no positional arguments, so a word without a dash is the value of the flag before it.
func (f Flags) parse() (flags []parsedFlag) {
	for i := 0; i < len(f); i++ {
		name, value, hasValue := strings.Cut(strings.TrimLeft(f[i], "-"), "=")
		flag := parsedFlag{name: strings.ReplaceAll(name, "_", "-"), value: value, words: []string{f[i]}}
		if !strings.HasPrefix(f[i], "-") {
			flag.name, flag.value = "", ""
		} else if !hasValue && i+1 < len(f) && !strings.HasPrefix(f[i+1], "-") {
			i++
			flag.value, flag.words = f[i], append(flag.words, f[i])
		}
		flags = append(flags, flag)
	}
	return flags
}

// All yields the name and the value of each flag, in order.
func (f Flags) All() iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		for _, flag := range f.parse() {
			if flag.name != "" && !yield(flag.name, flag.value) {
				return
			}
		}
	}
}

// values returns the value of each use of a flag, in order.
func (f Flags) values(name string) (values []string) {
	for flag, value := range f.All() {
		if flag == name {
			values = append(values, value)
		}
	}
	return values
}

// Get returns the last value of a flag, which is the one that a component uses, and whether the flag is given.
func (f Flags) Get(name string) (last string, given bool) {
	values := f.values(name)
	if len(values) == 0 {
		return "", false
	}
	return values[len(values)-1], true
}

// Value returns the last value of a flag, or "" if it is not given.
func (f Flags) Value(name string) string {
	value, _ := f.Get(name)
	return value
}

// Has reports whether a flag is given.
func (f Flags) Has(name string) bool { return len(f.values(name)) > 0 }

// List returns the comma-separated items of every use of a flag.
func (f Flags) List(name string) []string {
	return strings.FieldsFunc(strings.Join(f.values(name), ","), func(r rune) bool { return r == ',' })
}

// Pairs splits each item of a flag's List at separator into a key and a value. If a key is repeated, the last value wins.
func (f Flags) Pairs(name, separator string) map[string]string {
	pairs := map[string]string{}
	for _, item := range f.List(name) {
		key, value, _ := strings.Cut(item, separator)
		pairs[strings.TrimSpace(key)] = strings.TrimSpace(value)
	}
	return pairs
}

// Differences returns the sorted names, with dashes, of the flags whose values differ between the two command lines.
// It returns no values, which may be secrets.
func (f Flags) Differences(other Flags) (differing []string) {
	for name := range slices.Concat(f, other).All() {
		if !slices.Equal(f.values(name), other.values(name)) {
			differing = append(differing, "--"+name)
		}
	}
	slices.Sort(differing)
	return slices.Compact(differing)
}

// WithoutConfig returns a kubelet's flags without --config and --config-dir.
func (f Flags) WithoutConfig() (rest Flags) {
	for _, flag := range f.parse() {
		if flag.name != "config" && flag.name != "config-dir" {
			rest = append(rest, flag.words...)
		}
	}
	return rest
}

// WithoutShutdownDelay returns args without --shutdown-delay-duration and its value.
func WithoutShutdownDelay(args []string) []string {
	var kept []string
	for i := 0; i < len(args); i++ {
		if args[i] == ShutdownDelayFlag {
			i++
		} else if !strings.HasPrefix(args[i], ShutdownDelayFlag+"=") {
			kept = append(kept, args[i])
		}
	}
	return kept
}

// FlagName returns the name in "--name=value", with dashes for underscores as Kubernetes' components read it.
func FlagName(arg string) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(arg, "--"), "=")
	return strings.ReplaceAll(name, "_", "-")
}
