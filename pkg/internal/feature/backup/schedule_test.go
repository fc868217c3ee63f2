package backup

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func hour(n int) time.Time { return time.Date(2030, 1, 1, n, 0, 0, 0, time.UTC) }

func (s Series) at(hours ...int) (files []string) {
	for _, n := range hours {
		files = append(files, s.Name(hour(n), n%2 == 0))
	}
	return files
}

func strangers(s Series, ca []byte) []string {
	own := s.Name(hour(0), false)
	return slices.Concat(testutil.Must(NewSeries("cp.1-b", ca)).at(0), Series{"bootlet-cp.1-00000000-"}.at(0),
		[]string{own + ".bak", "copy-" + own, own[len(s.prefix):], s.prefix + "latest.tar"})
}

func TestWhenABackupIsDue(t *testing.T) {
	ca := golden().Files[caFile]
	s := testutil.Must(NewSeries("cp.1", ca))
	for name, c := range map[string]struct {
		have []int
		now  int
		due  bool
	}{
		"the first":          {nil, 1, true},
		"too soon":           {[]int{1, 3}, 4, false},
		"on time":            {[]int{1, 3}, 5, true},
		"the clock set back": {[]int{1, 20, 21, 22}, 3, true},
		"and soon after":     {[]int{3, 22}, 4, false},
	} {
		files := append(s.at(c.have...), strangers(s, ca)...)
		if due := IsDue(s.Last(files, hour(c.now)), hour(c.now), 2*time.Hour); due != c.due {
			t.Errorf("%s: due is %t", name, due)
		}
	}
}

func TestPruneDeletesOnlyFilesOfItsSeries(t *testing.T) {
	ca, dir := golden().Files[caFile], t.TempDir()
	s := testutil.Must(NewSeries("cp.1", ca))
	others := append(strangers(s, ca), operationName("cp.1", hour(0), "1.34.3"))
	for _, name := range append(s.at(1, 2, 3, 4), others...) {
		check(os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	check(os.Symlink(others[0], filepath.Join(dir, s.at(0)[0])))
	check(s.Prune(nodestate.Node{Root: t.TempDir()}, filepath.Join(dir, s.at(4)[0]), config.Backups{Keep: 2, KeepOnlyNewest: true}))
	if got, want := listing(dir), slices.Sorted(slices.Values(append(s.at(0, 3, 4), others...))); !slices.Equal(got, want) {
		t.Errorf("it left %q, want %q", got, want)
	}
}
