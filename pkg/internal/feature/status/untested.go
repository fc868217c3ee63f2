package status

import (
	"slices"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// UntestedLeaders is the code of the warning that the controller cannot test a leader.
const UntestedLeaders = "leaders-untested"

func untestedLeaders(facts Facts) []Warning {
	untested := slices.DeleteFunc(names.ControlPlane(), func(name string) bool { return facts.Untested[name] == "" })
	if len(untested) == 0 {
		return nil
	}
	return []Warning{{
		Code:    UntestedLeaders,
		Problem: "it is unknown whether the leader of " + strings.Join(untested, " or ") + " works",
		Detail:  ui.SafeLine(facts.Untested[untested[0]]),
		Fix:     "mend what refuses it, or have that leave out the namespace " + names.CanaryNamespace,
	}}
}
