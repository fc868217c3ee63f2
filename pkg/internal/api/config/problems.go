package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/util/strictyaml"
)

// problems collects the validation problems of a Cluster, each with its field's path.
type problems []strictyaml.Problem

func (p *problems) add(field, format string, args ...any) {
	*p = append(*p, strictyaml.Problem{Path: field, Message: fmt.Sprintf(format, args...)})
}

// addAll adds each error joined in err as a problem of field, or of a field inside it. err may be nil.
func (p *problems) addAll(field string, err error) {
	var joined interface{ Unwrap() []error }
	var inner strictyaml.Problem
	switch {
	case err == nil:
	case errors.As(err, &joined):
		for _, one := range joined.Unwrap() {
			p.addAll(field, one)
		}
	case errors.As(err, &inner):
		p.add(strings.TrimSuffix(field+"."+inner.Path, "."), "%s", inner.Message)
	default:
		p.add(field, "%v", err)
	}
}

// withOrigins returns the problems as errors, each prefixed with the flag, variable or line that its value came from.
func (p problems) withOrigins(from origins) []error {
	var errs []error
	for _, problem := range p {
		if place := from.originOf(problem.Path); place != "" {
			errs = append(errs, fmt.Errorf("%s: %w", place, problem))
		} else {
			errs = append(errs, problem)
		}
	}
	return errs
}

// exceptFieldsOf returns p without the problems of the fields in others, and of anything inside those fields.
func (p problems) exceptFieldsOf(others problems) problems {
	named := map[string]bool{}
	for _, other := range others {
		named[other.Path] = true
	}
	return slices.DeleteFunc(p, func(problem strictyaml.Problem) bool {
		field := problem.Path
		for field != "" && !named[field] {
			field = parentOf(field)
		}
		return field != ""
	})
}

// JoinProblems joins the first 20 errors, shortens very long ones, and counts the rest. It returns nil if there are none.
func JoinProblems(errs []error) error {
	const maxShown, maxLength = 20, 600
	errs = slices.DeleteFunc(slices.Clone(errs), func(err error) bool { return err == nil })
	if rest := len(errs) - maxShown; rest > 1 {
		errs = append(errs[:maxShown], fmt.Errorf("and %d more problems", rest))
	}
	for i, err := range errs {
		// The field is at the start of a line, and the fix at its end.
		if text := []rune(err.Error()); len(text) > maxLength {
			errs[i] = fmt.Errorf("%s...%s", string(text[:maxLength/2]), string(text[len(text)-maxLength/2:]))
		}
	}
	return errors.Join(errs...)
}

// origins maps each field that was given to where it came from: a flag, a variable or a file's line.
type origins map[string]string

// originOf returns the origin of field or, failing that, of its nearest parent.
func (o origins) originOf(field string) string {
	for field != "" && o[field] == "" {
		field = parentOf(field)
	}
	return o[field]
}

func parentOf(field string) string { return field[:max(strings.LastIndexAny(field, ".["), 0)] }

// isWithinField reports whether field is parent, or a part of it.
func isWithinField(field, parent string) bool {
	return field == parent || strings.HasPrefix(field, parent+".") || strings.HasPrefix(field, parent+"[")
}
