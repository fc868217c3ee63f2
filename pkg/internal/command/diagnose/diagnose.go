// Package diagnose explains what is wrong on a node or in a cluster, and writes support archives.
// Gather does the I/O, and Examine, which does none, turns the Observations into findings.
// A new check is a method of examination, listed in Examine.
package diagnose

import (
	"fmt"
	"io"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// Report is what `bootlet diagnose` prints. Scripts read it, so its fields only grow.
type Report struct {
	Healthy bool `json:"healthy"`
	// Findings begin with the root cause. A problem that an earlier finding explains is left out.
	Findings []Finding `json:"findings"`
	// Unchecked says what could not be checked, and why.
	Unchecked []string `json:"unchecked"`
}

// Finding is one thing that is wrong.
type Finding struct {
	// Code names the kind of finding, and does not change.
	Code     string   `json:"code"`
	Problem  string   `json:"problem"`
	Evidence []string `json:"evidence"`
	Fix      string   `json:"fix"`
}

// Err returns nil if there are no findings, and otherwise an error that sums them up.
func (r Report) Err() error {
	switch len(r.Findings) {
	case 0:
		return nil
	case 1:
		return fmt.Errorf("found a problem: %s", r.Findings[0].Problem)
	}
	return hint.Errorf("found %d problems", len(r.Findings)).Fix("fix the first, then run this again")
}

// WriteText prints the findings as a numbered list.
func (r Report) WriteText(out io.Writer) error {
	var text strings.Builder
	if r.Healthy {
		text.WriteString("Found nothing wrong.\n")
	}
	for i, finding := range r.Findings {
		fmt.Fprintf(&text, "%d. %s\n", i+1, finding.Problem)
		for _, line := range finding.Evidence {
			fmt.Fprintf(&text, "     %s\n", line)
		}
		fmt.Fprintf(&text, "   fix: %s\n\n", finding.Fix)
	}
	for _, what := range r.Unchecked {
		fmt.Fprintf(&text, "Not checked: %s\n", what)
	}
	_, err := io.WriteString(out, text.String())
	return err
}
