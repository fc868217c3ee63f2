package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/util/strictyaml"
)

type problems []strictyaml.Problem

func (p *problems) add(field, format string, args ...any) {
	*p = append(*p, strictyaml.Problem{Path: field, Message: fmt.Sprintf(format, args...)})
}

// addAll takes each error joined in err as a problem of field, or of a field inside it.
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

// located gives each problem the place that its value came from.
func (p problems) located(from origins) []error {
	var errs []error
	for _, problem := range p {
		if place := from.of(problem.Path); place != "" {
			errs = append(errs, fmt.Errorf("%s: %w", place, problem))
		} else {
			errs = append(errs, problem)
		}
	}
	return errs
}

// outside drops the problems of the fields that others name, and of the parts of those fields.
func (p problems) outside(others problems) problems {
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

// JoinProblems puts each of the first problems on a line of bounded length, and counts the rest.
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

// origins holds the place, such as a flag or a file's line, of each field that was given.
type origins map[string]string

// of falls back on the nearest field above.
func (o origins) of(field string) string {
	for field != "" && o[field] == "" {
		field = parentOf(field)
	}
	return o[field]
}

func parentOf(field string) string { return field[:max(strings.LastIndexAny(field, ".["), 0)] }

// within reports whether field is parent, or a part of it.
func within(field, parent string) bool {
	return field == parent || strings.HasPrefix(field, parent+".") || strings.HasPrefix(field, parent+"[")
}
