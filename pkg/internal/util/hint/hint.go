// Package hint is the error type that tells the user how to fix the problem.
//
//	return hint.Errorf("%s is not a directory", path).Fix("remove it, or name another one")
package hint

import (
	"errors"
	"fmt"
	"strings"
)

// Error is a cause together with its fix.
type Error struct {
	Cause error
	Fix   string
}

// Error puts the fix on a line below the cause. The fix is part of the text so that it also reaches
// users through logs, Events and an Operation's status.
func (e *Error) Error() string { return e.Cause.Error() + "\n" + e.Fix }

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Cause }

// Cause is an error that has no fix yet. Its Fix method completes it.
type Cause struct{ err error }

// Errorf formats a cause as fmt.Errorf does.
func Errorf(format string, args ...any) Cause { return Cause{fmt.Errorf(format, args...)} }

// Wrap takes err, which is not nil, as the cause.
func Wrap(err error) Cause { return Cause{err} }

// Fix returns the error, with what the user should do about it.
func (c Cause) Fix(format string, args ...any) error {
	return &Error{Cause: c.err, Fix: fmt.Sprintf(format, args...)}
}

// Split returns the text of err without the fixes of the errors that it wraps, and the outermost of those fixes.
func Split(err error) (cause, fix string) {
	cause = err.Error()
	for hinted, ok := errors.AsType[*Error](err); ok; hinted, ok = errors.AsType[*Error](hinted.Cause) {
		cause = strings.Replace(cause, hinted.Error(), hinted.Cause.Error(), 1)
		if fix == "" {
			fix = hinted.Fix
		}
	}
	return cause, fix
}
