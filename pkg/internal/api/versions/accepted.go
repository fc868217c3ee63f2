package versions

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/bootlet/bootlet/assets"
)

// The kinds of name that flags.txt lists beside the programs' flags.
const (
	featureGates     = "feature-gate"
	admissionPlugins = "admission-plugin"
)

// readAcceptedNames returns the rows of flags.txt that apply to the last of minors, as Flags.accepted holds them.
func readAcceptedNames(minors []minorEntry) map[string]map[string]string {
	includes := func(rows []minorEntry, name string) bool {
		return slices.ContainsFunc(rows, func(row minorEntry) bool { return row.Minor == name })
	}
	earlier := minors[:len(minors)-1]
	accepted := map[string]map[string]string{}
	for _, columns := range assets.Rows("flags.txt") {
		group, name, valueType, first, last := columns[0], columns[1], columns[2], columns[3], columns[4]
		if accepted[group] == nil {
			accepted[group] = map[string]string{}
		}
		if includes(minors, first) && !includes(earlier, last) {
			accepted[group][name] = valueType
		}
	}
	return accepted
}

// TypeOf returns the type of a flag of the control plane or etcd, as flags.txt spells it. The error is for one that the program lacks.
func (f Flags) TypeOf(program, name string) (string, error) {
	if valueType, found := f.accepted[program][name]; found {
		return valueType, nil
	}
	if err := f.Check(program, name, ""); err != nil {
		return "", fmt.Errorf("%w; remove it", err)
	}
	return "", fmt.Errorf("%s of Kubernetes %s has no --%s; %s", program, f.Release.Kubernetes, name, f.suggest(program, "--", name))
}

// CheckGate returns an error if the version has no feature gate of that name.
func (f Flags) CheckGate(name string) error { return f.checkName(featureGates, "feature gate", name) }

// CheckAdmissionPlugin returns an error if the version has no admission plugin of that name.
func (f Flags) CheckAdmissionPlugin(name string) error {
	return f.checkName(admissionPlugins, "admission plugin", name)
}

func (f Flags) checkName(group, what, name string) error {
	if _, found := f.accepted[group][name]; found {
		return nil
	}
	return fmt.Errorf("version %s of Kubernetes has no %s %q; %s", f.Release.Kubernetes, what, name, f.suggest(group, "", name))
}

// suggest returns advice for an unknown name: the most similar known one, if a typo can explain the difference.
func (f Flags) suggest(group, prefix, name string) string {
	const maxSlip = 2
	best, least := "", maxSlip+1
	for candidate := range f.accepted[group] {
		if d := nameDistance(name, candidate); cmp.Or(cmp.Compare(d, least), cmp.Compare(candidate, best)) < 0 {
			best, least = candidate, d
		}
	}
	if best == "" {
		return "check its spelling, or remove it"
	}
	return "write " + prefix + best
}

// nameDistance measures how unlike two names are, ignoring case: the length of the longer one without their common prefix and suffix.
func nameDistance(a, b string) int {
	const lowerCase = 'a' - 'A'
	for a != "" && b != "" && a[0]|lowerCase == b[0]|lowerCase {
		a, b = a[1:], b[1:]
	}
	for a != "" && b != "" && a[len(a)-1]|lowerCase == b[len(b)-1]|lowerCase {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return max(len(a), len(b))
}
