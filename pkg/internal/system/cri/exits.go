package cri

import (
	"context"
	"iter"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
)

// Exits is a set of IDs of exited containers. It lets a caller count crashes, of which the runtime keeps only the last.
type Exits map[string]bool

// Collect adds the exited containers of kube-system that match and are new to e, and yields each with its details.
// It ignores the runtime's errors: the caller's own wait reports a runtime that is down.
func (e Exits) Collect(ctx context.Context, runtime *Client, match func(Container) bool) iter.Seq2[Container, Details] {
	return func(yield func(Container, Details) bool) {
		containers, _ := runtime.Containers(ctx, names.Namespace)
		for _, c := range containers {
			if !c.Exited || e[c.ID] || !match(c) {
				continue
			}
			if details, err := runtime.Inspect(ctx, c.ID); err == nil {
				e[c.ID] = true
				if !yield(c, details) {
					return
				}
			}
		}
	}
}
