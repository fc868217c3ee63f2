package podnet

import (
	"context"
	"errors"
)

// These let the commands that need no host build for macOS.

func WatchRoutes(context.Context, func()) error { return errors.ErrUnsupported }
func isInterruptedDump(error) bool              { return false }
