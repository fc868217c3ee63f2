package versions

import (
	"fmt"
	"slices"
	"strings"
)

// Flags holds the flags, feature gates and admission plugins that one Kubernetes version accepts.
type Flags struct {
	Release Release
	// upTo lists the supported minors up to and including this one, and later the rest.
	upTo, later []minorEntry
	// accepted holds the minor's rows of flags.txt: by program or kind of name, each name's type.
	accepted map[string]map[string]string
}

// FlagsOf returns the Flags of a Kubernetes version, with or without its leading "v".
func FlagsOf(version string) (Flags, error) {
	table := readVersionTable()
	release, err := table.lookUp(version)
	if err != nil {
		return Flags{}, err
	}
	rows := table.Minors
	end := 1 + slices.IndexFunc(rows, func(row minorEntry) bool { return row.Minor == release.Minor })
	return Flags{release, rows[:end], rows[end:], readAcceptedNames(rows[:end])}, nil
}

// Check returns an error for a flag that only other supported minors of program have, and for a removed feature gate.
// name has no leading dashes. A flag that no minor has passes.
func (f Flags) Check(program, name, value string) error {
	for _, row := range f.upTo {
		if slices.Contains(row.Flags[program].Removed, name) {
			return fmt.Errorf("%s %s has no --%s, which was removed in %s", program, f.Release.Kubernetes, name, row.Minor)
		}
	}
	for _, row := range f.later {
		if slices.Contains(row.Flags[program].Added, name) {
			return fmt.Errorf("%s %s has no --%s, which is new in %s", program, f.Release.Kubernetes, name, row.Minor)
		}
	}
	if name == "feature-gates" {
		return f.checkGates(program, value)
	}
	return nil
}

// checkGates refuses the gates in a --feature-gates value that have been removed.
func (f Flags) checkGates(program, list string) error {
	var gone []string
	for pair := range strings.SplitSeq(list, ",") {
		gate, _, _ := strings.Cut(pair, "=")
		gate = strings.TrimPrefix(strings.TrimSpace(gate), "kube:")
		for _, row := range f.upTo {
			if slices.Contains(row.RemovedGates, gate) {
				gone = append(gone, fmt.Sprintf("%s (removed in %s)", gate, row.Minor))
			}
		}
	}
	if len(gone) == 0 {
		return nil
	}
	return fmt.Errorf("%s %s has no feature gate %s", program, f.Release.Kubernetes, strings.Join(gone, " or "))
}
