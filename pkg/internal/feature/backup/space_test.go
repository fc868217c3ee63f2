package backup

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

const gib = 1 << 30

func TestWhatFitsOnADisk(t *testing.T) {
	shared := []int64{0, 10 * gib, 15 * gib}
	for name, c := range map[string]struct {
		space               diskSpace
		scheduled, askedFor bool
		budget              int64
	}{
		"plenty of room":            {diskSpace{100 * gib, 60 * gib, shared}, true, true, 10 * gib},
		"little room":               {diskSpace{100 * gib, 17*gib + freeMargin, shared}, true, true, 2 * gib},
		"it would cross a limit":    {diskSpace{100 * gib, 16 * gib, shared}, false, false, (3*gib - freeMargin) / 2},
		"pods are evicted already":  {diskSpace{100 * gib, 12 * gib, shared}, false, true, 0},
		"it would cross the next":   {diskSpace{100 * gib, 11 * gib, shared}, false, false, 0},
		"it would stop etcd":        {diskSpace{100 * gib, gib, shared}, false, false, 0},
		"a disk for backups":        {diskSpace{100 * gib, gib, nil}, true, true, 3 * gib / 2},
		"a full disk for backups":   {diskSpace{100 * gib, 0, nil}, false, false, gib},
		"a disk that tells no size": {diskSpace{}, true, true, unbounded},
	} {
		scheduled, askedFor := c.space.check("dir", gib) == nil, c.space.withoutCrossedLimits().check("dir", gib) == nil
		if budget := c.space.budget(scheduledShare, 2*gib); scheduled != c.scheduled || askedFor != c.askedFor || budget != c.budget {
			t.Errorf("%s: scheduled %t, asked for %t, budget %d", name, scheduled, askedFor, budget)
		}
	}
}

func TestASaveDoesNotCrossTheKubeletsEvictionThreshold(t *testing.T) {
	s, store := newSource(t)
	dir := t.TempDir()
	free := int64(testutil.Must(fsutil.VolumeOf(dir)).Free)
	checkpoint := s.node.ProvenKubeletsFile()
	config := fmt.Appendf(nil, `{"evictionHard":{"nodefs.available":"%d"}}`, free/2)
	check(checkpoint.Write(nodestate.ProvenKubelets{Revisions: []nodestate.Revision{{Version: "1.34.3", Config: config}}}))
	s.dirs.kubelet, store.snapshot.Size = []string{dir}, free/4*3
	_, err := s.save(t.Context(), filepath.Join(dir, "backup"), nil)
	expect(t, err, "no pod is evicted")
}

func TestBackupsAreKeptWithinTheirShareOfTheDisk(t *testing.T) {
	dir, series := t.TempDir(), seriesOf("cp", "00000000")
	size := int64(testutil.Must(fsutil.VolumeOf(dir)).Size)
	for n := range 5 {
		path := filepath.Join(dir, series.at(n)[0])
		check(os.WriteFile(path, nil, 0o600))
		check(os.Truncate(path, size/25)) // a sparse file takes no room
	}
	check(series.Prune(nodestate.Node{Root: t.TempDir()}, filepath.Join(dir, series.at(4)[0]), golden().Cluster.Backups))
	if got := listing(dir); len(got) != 2 {
		t.Errorf("of five that take 4%% each, these stay: %q", got)
	}
}
