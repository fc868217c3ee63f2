package apiproxy

import (
	"log/slog"
	"slices"
)

// changeLogger logs changes of the proxy's state, so that a steady state logs nothing.
type changeLogger struct {
	log        *slog.Logger
	backends   []string
	unreadable bool
	refusing   bool
	histories  probeHistories
}

// logChanges logs what differs from the last call. It takes the backends in use, the error of reading a newer
// list, the probe histories, and the number of closed connections for each backend.
func (j *changeLogger) logChanges(c backendSet, readErr error, rs probeHistories, cut map[string]int) {
	if readErr != nil && !j.unreadable {
		j.log.Warn("cannot read the list of API servers; keeping the last one", "servers", c.backends, "error", readErr)
	}
	if readErr == nil && (j.unreadable || !slices.Equal(c.backends, j.backends)) {
		j.log.Info("forwarding to API servers", "servers", c.backends)
	}
	for backend, now := range rs {
		before := j.histories[backend]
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
	j.backends, j.unreadable, j.histories = c.backends, readErr != nil, rs
}

// logRefusing logs when the proxy begins to refuse its clients, and when it ends.
func (j *changeLogger) logRefusing(refusing bool) {
	if refusing && !j.refusing {
		j.log.Warn("refusing clients until this node's etcd runs or an API server is ready")
	} else if j.refusing && !refusing {
		j.log.Info("accepting clients again")
	}
	j.refusing = refusing
}
