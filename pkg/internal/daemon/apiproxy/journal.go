package apiproxy

import (
	"log/slog"
	"slices"
)

// journal logs what has changed since it was last told, and nothing else.
type journal struct {
	log        *slog.Logger
	backends   []string
	unreadable bool
	records    records
}

// note takes the list in use, why a newer one could not be read, and how many connections were closed, by backend.
func (j *journal) note(c choice, readErr error, rs records, cut map[string]int) {
	if readErr != nil && !j.unreadable {
		j.log.Warn("cannot read the list of API servers; keeping the last one", "servers", c.backends, "error", readErr)
	}
	if readErr == nil && (j.unreadable || !slices.Equal(c.backends, j.backends)) {
		j.log.Info("following API servers", "servers", c.backends)
	}
	for backend, now := range rs {
		before := j.records[backend]
		switch {
		case now.health == before.health && (now.reason == nil) == (before.reason == nil):
		case now.reason == nil:
			j.log.Info("API server's health changed", "server", backend, "health", now.health.String())
		default:
			j.log.Warn("API server's health changed", "server", backend, "health", now.health.String(), "reason", now.reason)
		}
	}
	for backend, count := range cut {
		j.log.Info("closed connections so that their clients move", "server", backend, "connections", count)
	}
	j.backends, j.unreadable, j.records = c.backends, readErr != nil, rs
}
