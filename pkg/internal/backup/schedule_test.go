package backup

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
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
	return slices.Concat(must(NewSeries("cp.1-b", ca)).at(0), Series{"bootlet-cp.1-00000000-"}.at(0),
		[]string{own + ".bak", "copy-" + own, own[len(s.prefix):], s.prefix + "latest.tar"})
}

func TestTheSchedule(t *testing.T) {
	ca := golden().Files[caFile]
	s := must(NewSeries("cp.1", ca))
	for name, c := range map[string]struct {
		have      []int
		now, keep int
		due       bool
		surplus   []int
	}{
		"the first":          {nil, 1, 2, true, nil},
		"too soon":           {[]int{1, 3}, 4, 2, false, nil},
		"on time":            {[]int{1, 3}, 5, 2, true, []int{1}},
		"room for more":      {[]int{1, 3}, 5, 3, true, nil},
		"keep one":           {[]int{1, 3}, 5, 1, true, []int{1, 3}},
		"the clock set back": {[]int{1, 20, 21, 22}, 3, 2, true, []int{20, 21}},
		"and soon after":     {[]int{3, 22}, 4, 2, false, nil},
	} {
		files := append(s.at(c.have...), strangers(s, ca)...)
		if due := Due(s.Last(files, hour(c.now)), hour(c.now), 2*time.Hour); due != c.due {
			t.Errorf("%s: due is %t", name, due)
		}
		written := s.Name(hour(c.now), true)
		if c.due {
			files = append(files, written)
		}
		if got := s.Surplus(files, written, c.keep); !slices.Equal(got, s.at(c.surplus...)) {
			t.Errorf("%s: it would delete %q", name, got)
		}
	}
}

func TestWhateverTheClockDoesTheNewestStaysAndTheRestAreBounded(t *testing.T) {
	ca := golden().Files[caFile]
	s, random := must(NewSeries("cp.1", ca)), rand.New(rand.NewPCG(3, 4))
	others := strangers(s, ca)
	for range 50 {
		keep, now, files := 1+random.IntN(4), 1000, slices.Clone(others)
		for range 40 {
			if now += random.IntN(9) - 3; !Due(s.Last(files, hour(now)), hour(now), 2*time.Hour) {
				continue
			}
			written := s.Name(hour(now), random.IntN(2) == 0)
			files = append(files, written)
			before, latest, surplus := len(files)-len(others), slices.Max(files[len(others):]), s.Surplus(files, written, keep)
			files = slices.DeleteFunc(files, func(name string) bool { return slices.Contains(surplus, name) })
			own := files[len(others):]
			if !slices.Equal(files[:len(others)], others) || !slices.Contains(own, written) || !slices.Contains(own, latest) ||
				len(own) > keep+1 || len(own) < min(before, keep) {
				t.Fatalf("keeping %d after %s, it deleted %q and left %q", keep, written, surplus, files)
			}
		}
	}
}
