// Package diagnose explains what is wrong on a node or in a cluster, and writes support archives.
// Gather does the I/O, and Examine, which does none, turns its facts into findings.
package diagnose

import (
	"fmt"
	"io"
	"strings"
)

// Report is what `bootlet diagnose` prints. Scripts read it, so its fields only grow.
type Report struct {
	Healthy bool `json:"healthy"`
	// Findings begin with the deepest cause. What one of them explains is left out.
	Findings []Finding `json:"findings"`
	// Unchecked says what could not be looked at, and why.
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

// Err counts the findings, if there are any.
func (r Report) Err() error {
	switch len(r.Findings) {
	case 0:
		return nil
	case 1:
		return fmt.Errorf("found a problem: %s", r.Findings[0].Problem)
	}
	return fmt.Errorf("found %d problems\nmend the first, then run this again", len(r.Findings))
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
