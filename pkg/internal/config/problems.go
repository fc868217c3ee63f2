package config

import (
	"errors"
	"fmt"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/strictyaml"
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

// join puts each problem on a line, after the place that its value came from.
func (p problems) join(from origins) error {
	var errs []error
	for _, problem := range p {
		if place := from.of(problem.Path); place != "" {
			errs = append(errs, fmt.Errorf("%s: %w", place, problem))
		} else {
			errs = append(errs, problem)
		}
	}
	return errors.Join(errs...)
}

// origins holds the place, such as a flag or a file's line, of each field that was given.
type origins map[string]string

// of falls back on the nearest field above.
func (o origins) of(field string) string {
	for field != "" && o[field] == "" {
		field = field[:max(strings.LastIndexAny(field, ".["), 0)]
	}
	return o[field]
}

// within reports whether field is parent, or a part of it.
func within(field, parent string) bool {
	return field == parent || strings.HasPrefix(field, parent+".") || strings.HasPrefix(field, parent+"[")
}
