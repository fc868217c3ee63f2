package kubeletconfig

import (
	"slices"
	"strings"

	"github.com/bootlet/bootlet/assets"
)

// option is a config field by its dotted path, or a flag with its dashes.
type option struct {
	// minors are the supported ones that have it, oldest first.
	minors []string
	// field is what a flag overrides, if anything.
	field string
}

// Options are the fields and flags of the supported kubelets.
type Options map[string]option

// KnownOptions reads the table.
func KnownOptions() Options {
	table, err := assets.Read("kubelet-options.txt")
	if err != nil {
		panic(err) // the table is part of the program
	}
	options := Options{}
	for line := range strings.Lines(string(table)) {
		if words := strings.Fields(line); len(words) > 1 && words[0] != "#" {
			options[words[0]] = option{minors: strings.Split(words[1], ","), field: strings.Join(words[2:], "")}
		}
	}
	return options
}

// OverridingFlag names the flag that a kubelet takes a config's value from instead, or nothing.
// field is a dotted path, which may end in a map's key.
func (o Options) OverridingFlag(flags Flags, field string) string {
	for _, flag := range flags.parse() {
		overridden := o["--"+flag.name].field
		key, below := strings.CutPrefix(field, overridden+".")
		// These two add to their map. Any other flag replaces its whole field.
		separator, adds := map[string]string{evictionHardFlag: "<", "feature-gates": "="}[flag.name]
		_, named := flags.Pairs(flag.name, separator)[key]
		if overridden != "" && (field == overridden || below && (named || !adds)) {
			return "--" + flag.name
		}
	}
	return ""
}

// lack says since or until when a minor lacks a known option. It is empty if the minor has it.
func (o option) lack(minor string) string {
	switch first, last := o.minors[0], o.minors[len(o.minors)-1]; {
	case slices.Contains(o.minors, minor):
		return ""
	case minor < first:
		return "is new in " + first
	default:
		return "was last in " + last
	}
}
