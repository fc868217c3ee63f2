package kubeletconfig

import (
	"slices"
	"strings"

	"github.com/bootlet/bootlet/assets"
	"github.com/bootlet/bootlet/pkg/internal/util/cmdline"
)

// option describes one config field or flag of the kubelet.
type option struct {
	// minors are the supported ones that have it, oldest first.
	minors []string
	// field is what a flag overrides, if anything.
	field string
}

// Options are the supported kubelets' config fields, by dotted path, and their flags, by name with dashes.
type Options map[string]option

// KnownOptions reads assets/kubelet-options.txt.
func KnownOptions() Options {
	options := Options{}
	for _, columns := range assets.Rows("kubelet-options.txt") {
		options[columns[0]] = option{minors: strings.Split(columns[1], ","), field: strings.Join(columns[2:], "")}
	}
	return options
}

// OverridingFlag returns the flag among flags that overrides a config field, or "".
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

// whyMissing returns "is new in 1.x" or "was last in 1.x" if minor lacks the option, and "" if it has it.
func (o option) whyMissing(minor string) string {
	switch first, last := o.minors[0], o.minors[len(o.minors)-1]; {
	case slices.Contains(o.minors, minor):
		return ""
	case minor < first:
		return "is new in " + first
	default:
		return "was last in " + last
	}
}
