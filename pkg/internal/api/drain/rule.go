package drain

import "cmp"

// Rule says when a change drains a node, and what that may delete.
type Rule struct {
	// When is DrainAuto, DrainAlways or DrainNever. An override may leave it to the Settings.
	When string `json:"drain,omitempty"`
	Allow
}

// Drains reports whether a node is drained for a change, given whether the change needs that.
func (r Rule) Drains(needed bool) bool {
	return r.When == Always || r.When == Auto && needed
}

// With lays an override over the rule.
func (r Rule) With(override Rule) Rule {
	return Rule{When: cmp.Or(override.When, r.When), Allow: r.Or(override.Allow)}
}

// When nodes are drained.
const (
	Auto   = "auto"
	Always = "always"
	Never  = "never"
)
