package checks

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
)

// ErrNoSuchCheck is in the error of Expected.
var ErrNoSuchCheck = errors.New("which is no check of this component")

// Expected returns the checks that an object's annotations say its change is meant to fail, sorted.
// A name that is not one of the tier's is an error, so that a typing mistake is not taken for no annotation.
func (t Tier) Expected(annotations map[string]string) ([]Name, error) {
	var expected []Name
	isSeparator := func(r rune) bool { return r == ',' || unicode.IsSpace(r) }
	for word := range strings.FieldsFuncSeq(annotations[names.ExpectedFailuresAnnotation], isSeparator) {
		if !slices.Contains(t.Names(), Name(word)) {
			return nil, fmt.Errorf("the annotation %s names %.60q, %w; use %s",
				names.ExpectedFailuresAnnotation, word, ErrNoSuchCheck, Join(t.Names()))
		}
		expected = append(expected, Name(word))
	}
	slices.Sort(expected)
	return slices.Compact(expected), nil
}

// Join returns the names as the annotation lists them.
func Join(all []Name) string {
	var words []string
	for _, name := range all {
		words = append(words, string(name))
	}
	return strings.Join(words, ",")
}

// Rejection returns the reason for which a change with these regressions is rejected, with how to allow them.
func (all Results) Rejection() string {
	return fmt.Sprintf("%s (it passed before the change; if this is intended, annotate the change with %s=%s)",
		all, names.ExpectedFailuresAnnotation, Join(all.Names()))
}
