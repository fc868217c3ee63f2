package checks

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// State is a check's answer.
type State string

// The states. Scripts read them in `bootlet status -o json`.
const (
	OK State = "OK"
	// Warning means that it works now, and will fail if nobody acts.
	Warning State = "Warning"
	Failing State = "Failing"
	// Unknown means that the check could not be run, or that the cluster is not meant to pass it.
	Unknown State = "Unknown"
)

// maxMessage limits a message, which may quote a log or a user's webhook, and is stored in the API.
const maxMessage = 400

// Result is the answer of one check.
type Result struct {
	Name  Name  `json:"name"`
	State State `json:"state"`
	// Message says what the check saw, unless the State is OK.
	Message string `json:"message,omitempty"`
	// Skipped marks an Unknown result that waiting does not change, and that no change is to blame for.
	Skipped bool `json:"-"`
}

// Result returns this check's result with that state, and a message on one line.
func (n Name) Result(state State, format string, args ...any) Result {
	return Result{Name: n, State: state, Message: fmt.Sprintf("%.*s", maxMessage, ui.SafeLine(fmt.Sprintf(format, args...)))}
}

// Skip returns the result of a check that does not apply to the node as it is.
func (n Name) Skip(format string, args ...any) Result {
	result := n.Result(Unknown, format, args...)
	result.Skipped = true
	return result
}

// From returns OK for a nil error, and otherwise Failing with the error's text.
func (n Name) From(err error) Result {
	if err == nil {
		return Result{Name: n, State: OK}
	}
	return n.Result(Failing, "%v", err)
}

func (r Result) String() string {
	verb := map[State]string{OK: "passes", Warning: "warns", Failing: "fails", Unknown: "is unknown"}[r.State]
	return strings.TrimSuffix(fmt.Sprintf("the check %s %s: %s", r.Name, verb, r.Message), ": ")
}

// Results are the answers of several checks.
type Results []Result

// Get returns the named check's result, which is Unknown if there is none.
func (all Results) Get(name Name) Result {
	if i := slices.IndexFunc(all, func(r Result) bool { return r.Name == name }); i >= 0 {
		return all[i]
	}
	return name.Result(Unknown, "it has not run")
}

// With returns the results that have one of those states.
func (all Results) With(states ...State) Results {
	return slices.DeleteFunc(slices.Clone(all), func(r Result) bool { return !slices.Contains(states, r.State) })
}

// Names returns the name of each result.
func (all Results) Names() (names []Name) {
	for _, r := range all {
		names = append(names, r.Name)
	}
	return names
}

// Passed returns the names of the checks that show that something works.
func (all Results) Passed() []Name { return all.With(OK, Warning).Names() }

// AllPassed reports whether each check shows that something works.
func (all Results) AllPassed() bool { return len(all.Passed()) == len(all) }

// Regressions returns the results that do not pass although their check passed before, without those that the user expects.
func (all Results) Regressions(passedBefore, expected []Name) Results {
	return slices.DeleteFunc(all.With(Failing, Unknown), func(r Result) bool {
		return r.Skipped || !slices.Contains(passedBefore, r.Name) || slices.Contains(expected, r.Name)
	})
}

func (all Results) String() string {
	var texts []string
	for _, r := range all {
		texts = append(texts, r.String())
	}
	return strings.Join(texts, "; ")
}

// Err returns an error with each Failing result and its fix, or nil.
func (all Results) Err() error {
	var problems []error
	for _, r := range all.With(Failing) {
		problems = append(problems, hint.Errorf("%s", r).Fix("%s", r.Name.Fix()))
	}
	return errors.Join(problems...)
}

// Replace returns the results with newer in place of those of the named checks, in the order of the host's checks. It is never nil.
func (all Results) Replace(names []Name, newer Results) Results {
	kept := slices.DeleteFunc(append(Results{}, all...), func(r Result) bool { return slices.Contains(names, r.Name) })
	order := OnHost.Names()
	kept = append(kept, newer...)
	slices.SortStableFunc(kept, func(a, b Result) int { return slices.Index(order, a.Name) - slices.Index(order, b.Name) })
	return kept
}
