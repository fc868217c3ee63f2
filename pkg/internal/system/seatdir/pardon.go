package seatdir

import (
	"context"

	"github.com/bootlet/bootlet/pkg/internal/core/seat"
)

// Pardon takes back the failures since before, also that of a runner whose loss nobody has noticed yet.
func (t *Table) Pardon(ctx context.Context, before seat.State) error {
	host := t.host(ctx)
	return t.locked(func() error {
		view, _ := t.decide(t.Look(), host, seat.News{})
		view.State = view.Pardoned(before)
		return t.file().Write(view.shared)
	})
}
