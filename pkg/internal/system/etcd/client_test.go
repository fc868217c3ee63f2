package etcd

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestMembersPassesOverThoseThatCannotAnswer(t *testing.T) {
	for name, spoil := range map[string]func(*fakeCluster){
		"dead":       func(c *fakeCluster) { c.servers[1].Stop() },
		"learner":    func(c *fakeCluster) { c.locked(func() { c.members[0].IsLearner = true }) },
		"leaderless": func(c *fakeCluster) { c.locked(func() { c.leaderless[1] = true }) },
	} {
		t.Run(name, func(t *testing.T) {
			c := newFakeCluster(t)
			spoil(c)
			client := c.dial(t, "127.0.0.1", "127.0.0.2")
			if members := testutil.Must(client.Members(t.Context())); len(members) != 3 {
				t.Fatal(members)
			}
			c.locked(func() { c.listed = nil })
			testutil.Must(client.Members(t.Context()))
			c.servers[2].Stop()
			testutil.Must(client.Members(t.Context()))
			c.locked(func() {
				if c.listed[0] != 2 || c.listed[len(c.listed)-1] != 3 {
					t.Errorf("asked %v: want first the one that had answered, and last the one that it told of", c.listed)
				}
			})
		})
	}
}

func TestAFailureNamesEachAddress(t *testing.T) {
	c := newFakeCluster(t)
	c.servers[1].Stop()
	c.locked(func() { c.leaderless[2] = true })
	_, err := c.dial(t, "127.0.0.1", "127.0.0.2").Members(t.Context())
	if err == nil || !strings.Contains(err.Error(), "127.0.0.1:"+c.port+": ") ||
		!strings.Contains(err.Error(), "127.0.0.2:"+c.port+": etcdserver: no leader") {
		t.Error(err)
	}
}

func TestAnotherAuthoritysEtcdIsNotBelieved(t *testing.T) {
	c := newFakeCluster(t)
	c.keyDir = newFakeCluster(t).keyDir
	if _, err := c.dial(t, "127.0.0.1").Members(t.Context()); err == nil || !strings.Contains(err.Error(), "unknown authority") {
		t.Error(err)
	}
}

func TestGrowingCanBeRepeated(t *testing.T) {
	c := newFakeCluster(t)
	client := c.dial(t, "127.0.0.1")
	for range 2 {
		members := testutil.Must(client.AddLearner(t.Context(), "::1"))
		if len(members) != 4 || !members[3].Learner || members[3].PeerURLs[0] != "https://[::1]:2380" {
			t.Fatal(members)
		}
	}
	if _, err := client.AddLearner(t.Context(), "127.0.0.5"); !IsTooManyLearners(err) {
		t.Errorf("a second learner: %v", err)
	}
	c.locked(func() { c.refusal = rpctypes.ErrGRPCLearnerNotReady })
	if err := client.Promote(t.Context(), 4); !errors.Is(err, rpctypes.ErrMemberLearnerNotReady) || IsTooManyLearners(err) {
		t.Errorf("a learner that is behind: %v", err)
	}
	if err := client.Promote(t.Context(), 2); err != nil {
		t.Errorf("a voter that is behind: %v", err)
	}
	c.locked(func() { c.refusal = nil })
	if err := client.Promote(t.Context(), 4); err != nil || testutil.Must(client.Members(t.Context()))[3].Learner {
		t.Errorf("it was not promoted: %v", err)
	}
	if client.Promote(t.Context(), 9) == nil {
		t.Error("a member that is gone was promoted")
	}
}

func TestRemoveAsksAnotherMemberOnce(t *testing.T) {
	c := newFakeCluster(t)
	client := c.dial(t, "127.0.0.1")
	for range 2 {
		if err := client.Remove(t.Context(), 1); err != nil {
			t.Fatal(err)
		}
	}
	c.locked(func() {
		if len(c.members) != 2 || !slices.Equal(c.changed, []uint64{2}) {
			t.Errorf("asked %v, which left %v", c.changed, c.members)
		}
		c.refusal = rpctypes.ErrGRPCUnhealthy
	})
	if err := client.Remove(t.Context(), 2); err == nil || !strings.Contains(err.Error(), "unhealthy cluster") {
		t.Error(err)
	}
}

func TestHealthyNeedsThatMemberWithALeader(t *testing.T) {
	c := newFakeCluster(t)
	c.servers[2].Stop()
	c.locked(func() { c.leaderless[3] = true })
	client := c.dial(t, "127.0.0.1")
	for _, m := range append(testutil.Must(client.Members(t.Context())), member(9, "replaced", "127.0.0.1")) {
		if healthy := client.Healthy(t.Context(), m); healthy != (m.ID == 1) {
			t.Errorf("%s: healthy is %t", m, healthy)
		}
	}
}

func TestDialRefusesBadInput(t *testing.T) {
	for want, addresses := range map[string][]string{"no address": nil, "not an IP address": {"127.0.0.1:2379"}, "ca.crt": {"127.0.0.1"}} {
		if _, err := dial(addresses, clientPort, t.TempDir()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: %v", addresses, err)
		}
	}
}

func TestAFailureKeepsEachMembersError(t *testing.T) {
	c := newFakeCluster(t)
	c.servers[1].Stop()
	c.locked(func() { c.leaderless[2] = true })
	if _, err := c.dial(t, "127.0.0.1", "127.0.0.2").Members(t.Context()); !errors.Is(err, rpctypes.ErrNoLeader) {
		t.Errorf("a member with no leader: %v", err)
	}
	if _, err := c.dial(t, "127.0.0.1").Members(t.Context()); err == nil || errors.Is(err, rpctypes.ErrNoLeader) {
		t.Errorf("a member that is down: %v", err)
	}
}
