package drain

import "cmp"

// Rule says when a change drains a node, and what that may delete.
type Rule struct {
	// When is Auto, Always or Never. It is empty in an override that keeps the rollout's setting.
	// +kubebuilder:validation:Enum=auto;always;never
	When  string `json:"drain,omitempty"`
	Allow `json:",inline"`
}

// Drains reports whether a node is drained for a change, given whether the change needs that.
func (r Rule) Drains(needed bool) bool {
	return r.When == Always || r.When == Auto && needed
}

// WithOverride returns the rule with an override applied. The override's When wins, and the result allows what either allows.
func (r Rule) WithOverride(override Rule) Rule {
	return Rule{When: cmp.Or(override.When, r.When), Allow: r.Or(override.Allow)}
}

// The values of Rule.When. Auto drains a node only for a change that needs it.
const (
	Auto   = "auto"
	Always = "always"
	Never  = "never"
)
