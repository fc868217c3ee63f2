package health

import (
	"errors"
	"testing"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/checks"
	"github.com/bootlet/bootlet/pkg/internal/system/etcd"
)

func TestEtcdResults(t *testing.T) {
	const ok, warning, failing, unknown = checks.OK, checks.Warning, checks.Failing, checks.Unknown
	for name, c := range map[string]struct {
		observed      EtcdObservation
		member, space checks.State
	}{
		"room":             {EtcdObservation{Status: etcd.Status{Leader: 1, Size: 74, Quota: 100}}, ok, ok},
		"nearly full":      {EtcdObservation{Status: etcd.Status{Leader: 1, Size: 75, Quota: 100}}, ok, warning},
		"etcd 3.5":         {EtcdObservation{Status: etcd.Status{Leader: 1, Size: 75}, Metrics: etcd.Metrics{Quota: 100}}, ok, warning},
		"an unknown quota": {EtcdObservation{Status: etcd.Status{Leader: 1, Size: 75}}, ok, unknown},
		"NOSPACE":          {EtcdObservation{Status: etcd.Status{Leader: 1, Size: 1, NoSpace: true}}, ok, failing},
		"CORRUPT":          {EtcdObservation{Status: etcd.Status{Leader: 1, Quota: 100, Corrupt: true}}, failing, ok},
		"no leader":        {EtcdObservation{Status: etcd.Status{Quota: 100}}, failing, ok},
		"down":             {EtcdObservation{Err: errors.New("refused")}, failing, unknown},
	} {
		if got := c.observed.Results(); got.Get(checks.Etcd).State != c.member || got.Get(checks.EtcdSpace).State != c.space {
			t.Errorf("%s: %s", name, got)
		}
	}
}

func TestADiskIsJudgedByItsRecentSyncs(t *testing.T) {
	var check DiskCheck
	for _, reading := range []struct {
		what  string
		syncs uint64
		total time.Duration
		want  checks.State
	}{
		{"no metrics", 0, 0, checks.Unknown},
		{"a slow past", 1000, time.Hour, checks.OK},
		{"one stall", 1002, time.Hour + time.Second, checks.OK},
		{"and quick syncs after it", 1100, time.Hour + 2*time.Second, checks.OK},
		{"slow syncs", 1130, time.Hour + 8*time.Second, checks.Warning},
		{"too few for a new result", 1131, time.Hour + 8*time.Second, checks.Warning},
		{"a restart", 10, time.Second, checks.Warning},
		{"quick syncs", 100, 2 * time.Second, checks.OK},
	} {
		if got := check.Result(etcd.Metrics{Syncs: reading.syncs, SyncTime: reading.total}); got.State != reading.want {
			t.Errorf("after %s: %s", reading.what, got)
		}
	}
}
