package kubeletconfig

import (
	"slices"
	"strings"

	"github.com/bootlet/bootlet/assets"
	"github.com/bootlet/bootlet/pkg/internal/util/cmdline"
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
	options := Options{}
	for _, columns := range assets.Rows("kubelet-options.txt") {
		options[columns[0]] = option{minors: strings.Split(columns[1], ","), field: strings.Join(columns[2:], "")}
	}
	return options
}

// OverridingFlag names the flag that a kubelet takes a config's value from instead, or nothing.
// field is a dotted path, which may end in a map's key.
func (o Options) OverridingFlag(flags cmdline.Flags, field string) string {
	for name := range flags.All() {
		overridden := o["--"+name].field
		key, below := strings.CutPrefix(field, overridden+".")
		// These two add to their map. Any other flag replaces its whole field.
		separator, adds := map[string]string{evictionHardFlag: "<", "feature-gates": "="}[name]
		_, named := flags.Pairs(name, separator)[key]
		if overridden != "" && (field == overridden || below && (named || !adds)) {
			return "--" + name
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
