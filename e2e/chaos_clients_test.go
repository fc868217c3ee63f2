//go:build e2e

package e2e

import (
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/bootlet/bootlet/e2e/framework"
)

// successes keeps the longest time between a client's successful requests.
type successes struct {
	mu      sync.Mutex
	last    time.Time
	longest time.Duration
}

func (s *successes) add() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.last.IsZero() {
		s.longest = max(s.longest, time.Since(s.last))
	}
	s.last = time.Now()
}

func (s *successes) hasOneAfter(instant time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.last.After(instant)
}

// longestGap returns the longest gap that has ended since the last call.
func (s *successes) longestGap() (longest time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	longest, s.longest = s.longest, 0
	return longest
}

// watchClients follows the replies that each node's client of replicated.yaml gets, until the test ends.
func watchClients(t *testing.T, nodes []*framework.Node) map[*framework.Node]*successes {
	clients := map[*framework.Node]*successes{}
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	for _, n := range nodes {
		client := &successes{}
		clients[n] = client
		running.Go(func() {
			for seen := 0; t.Context().Err() == nil; time.Sleep(100 * time.Millisecond) {
				replies, _ := n.ReadFile("/run/replicated/replies") // a node that is off has none
				if len(replies) > seen {
					client.add()
				}
				seen = len(replies)
			}
		})
	}
	return clients
}

// waitForClients waits until every node has its replica, and its client has had another reply.
func (c *chaos) waitForClients(t *testing.T) {
	t.Helper()
	c.WaitFor(t, "every replica", "kubectl rollout status --timeout 5s ds/server")
	began := time.Now()
	framework.Eventually(t, "a reply for each client", func() error {
		for n, client := range c.clients {
			if !client.hasOneAfter(began) {
				return errors.New("the client on " + n.Name + " gets none")
			}
		}
		return nil
	})
}
