package versions

import (
	"fmt"
	"slices"
	"strings"
)

// Flags knows what one version's programs accept, and what they lack of the other supported minors' flags and feature gates.
type Flags struct {
	Release Release
	// upTo ends in the version's own minor.
	upTo, later []minor
	// accepted holds the minor's rows of flags.txt: by program or kind of name, each name's type.
	accepted map[string]map[string]string
}

// FlagsOf takes a version as ForVersion does.
func FlagsOf(version string) (Flags, error) {
	table := versions()
	release, err := table.lookUp(version)
	if err != nil {
		return Flags{}, err
	}
	rows := table.Minors
	end := 1 + slices.IndexFunc(rows, func(row minor) bool { return row.Minor == release.Minor })
	return Flags{release, rows[:end], rows[end:], acceptedBy(rows[:end])}, nil
}

// Check says why program would not start with a flag, whose name has no leading dashes. It passes one that no minor has.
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
