package backup

import (
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
)

const unbounded = math.MaxInt64

// monday is the start of a period of every tier.
func monday() time.Time { return time.Date(2030, 1, 7, 0, 0, 0, 0, time.UTC) }

// add saves a backup of that size at made, and returns what then stays.
func (r retention) add(files []savedFile, made time.Time, size int64) []savedFile {
	written := savedFile{name: made.Format(stampLayout), made: made, size: size}
	files = append(slices.DeleteFunc(slices.Clone(files), func(f savedFile) bool { return f.name == written.name }), written)
	surplus := r.toDelete(files, written.name)
	return slices.DeleteFunc(files, func(f savedFile) bool { return slices.Contains(surplus, f.name) })
}

func hoursUpTo(last int) (hours []int) {
	for n := range last + 1 {
		hours = append(hours, n)
	}
	return hours
}

func TestWhichBackupsStay(t *testing.T) {
	const year = 365 * 24
	daily := metav1.Duration{Duration: day}
	for name, c := range map[string]struct {
		settings    config.Backups
		budget      int64
		saved, want []int // hours after monday, in the order of saving
	}{
		"the first hours": {config.Backups{}, unbounded, hoursUpTo(9), []int{0, 3, 4, 5, 6, 7, 8, 9}},
		"six weeks": {config.Backups{}, unbounded, hoursUpTo(1000),
			[]int{168, 336, 504, 672, 840, 864, 888, 912, 936, 960, 978, 984, 990, 994, 995, 996, 997, 998, 999, 1000}},
		"only the newest":              {config.Backups{Keep: 2, KeepOnlyNewest: true}, unbounded, hoursUpTo(50), []int{49, 50}},
		"only the newest, and no room": {config.Backups{Keep: 2, KeepOnlyNewest: true}, 0, hoursUpTo(50), []int{49, 50}},
		"a daily schedule": {
			config.Backups{Every: daily, Keep: 2}, unbounded, []int{0, 24, 48, 168, 192, 216, 240}, []int{0, 168, 216, 240},
		},
		"a small budget thins all tiers": {config.Backups{}, 4, hoursUpTo(200), []int{0, 168, 192, 200}},
		"no room leaves two":             {config.Backups{}, 0, hoursUpTo(100), []int{0, 100}},
		"no room leaves a given number":  {config.Backups{Keep: 3}, 0, hoursUpTo(100), []int{0, 98, 99, 100}},
		"the clock jumps forward": {
			config.Backups{Keep: 1}, unbounded, []int{0, 24, 48, year, year + 1}, []int{0, 24, 48, year, year + 1},
		},
		"the clock is set back": {config.Backups{Keep: 1}, unbounded, []int{0, 24, 25, 26, -year, 1 - year, 2 - year},
			[]int{0, 24, 26, -year, 2 - year}},
		"set back, with no room": {config.Backups{}, 0, []int{0, 24, -year, 1 - year}, []int{24, 1 - year}},
	} {
		keep := scheduledRetention(c.settings)
		keep.budget = c.budget
		var files []savedFile
		for _, n := range c.saved {
			files = keep.add(files, monday().Add(time.Duration(n)*time.Hour), 1)
		}
		var got []int
		for _, f := range files {
			got = append(got, int(f.made.Sub(monday())/time.Hour))
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: %d stay", name, got)
		}
	}
}

func TestNothingIsDeletedUnlessTheNewBackupIsThere(t *testing.T) {
	files := []savedFile{{name: "a", made: hour(1)}, {name: "b", made: hour(2)}, {name: "c", made: hour(3)}}
	if got := (retention{}).toDelete(files, "gone"); got != nil {
		t.Error(got)
	}
}

// Whenever in the last four weeks the data was lost, a backup from before stays. It is no further from the loss than
// ten times the loss's age.
func TestABackupFromBeforeAnyLossStays(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, every := range []time.Duration{10 * time.Second, 7 * time.Minute, time.Hour, 5 * time.Hour, day} {
		keep := scheduledRetention(config.Backups{Every: metav1.Duration{Duration: every}, Keep: 7})
		keep.budget = unbounded
		start := monday().Add(time.Duration(random.Int64N(int64(week))))
		var files []savedFile
		for n := range 1200 {
			now := start.Add(time.Duration(n) * every)
			files = keep.add(files, now, 1)
			age := time.Duration(random.Int64N(int64(min(now.Sub(start), 4*week)) + 1))
			loss := now.Add(-age)
			if !slices.ContainsFunc(files, func(f savedFile) bool { return !f.made.After(loss) && loss.Sub(f.made) <= 10*age+every }) {
				t.Fatalf("every %s: at %s, no backup from shortly before %s is among %v", every, now, loss, files)
			}
		}
	}
}

func TestRoomForThreeBackupsKeepsOneThatIsAWeekOld(t *testing.T) {
	for budget := int64(3); budget <= 8; budget++ {
		keep := scheduledRetention(config.Backups{})
		keep.budget = budget
		var files []savedFile
		for _, n := range hoursUpTo(600) {
			now := monday().Add(time.Duration(n) * time.Hour)
			files = keep.add(files, now, 1)
			if age := now.Sub(files[0].made); age < min(week, now.Sub(monday())) {
				t.Fatalf("with room for %d, the oldest at hour %d is %s old", budget, n, age)
			}
		}
	}
}

func TestWhateverTheClockDoesTheNewestStayAndTheRestAreBounded(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 60 {
		keep := scheduledRetention(config.Backups{Keep: random.IntN(4), KeepOnlyNewest: random.IntN(4) == 0})
		keep.budget = []int64{0, 30, 100, unbounded}[random.IntN(4)]
		required, most := max(keep.required, 1), keep.newest+1
		for _, tier := range keep.tiers {
			most += 2 * tier.count
		}
		now := monday()
		var files []savedFile
		for range 150 {
			jump := []time.Duration{time.Hour, time.Hour, time.Hour, 5 * time.Hour, day, -3 * time.Hour, 50 * week, -50 * week}
			now = now.Add(jump[random.IntN(len(jump))] + time.Second)
			before := files
			files = keep.add(files, now, 1+random.Int64N(10))

			var total int64
			for _, f := range files {
				total += f.size
			}
			earlier := slices.DeleteFunc(slices.Clone(before), func(f savedFile) bool { return f.made.After(now) })
			slices.SortFunc(earlier, func(a, b savedFile) int { return b.made.Compare(a.made) })
			lost := slices.ContainsFunc(firstN(earlier, required-1), func(f savedFile) bool { return !slices.Contains(files, f) })
			if lost || !files[len(files)-1].made.Equal(now) || len(files) > most || total > keep.budget && len(files) > required+1 {
				t.Fatalf("%+v at %s: of %v, these stay: %v", keep, now, before, files)
			}
			if again := keep.toDelete(files, now.Format(stampLayout)); again != nil {
				t.Fatalf("%+v at %s: a second pass deletes %q", keep, now, again)
			}
		}
	}
}

func TestTheBackupFromBeforeAnUpgradeOutlastsLaterOperations(t *testing.T) {
	s, _ := newSource(t)
	dir, now := t.TempDir(), monday()
	const earlierRelease, otherNode = "operation-cp-20290101T000000Z.backup", "operation-cp-2-20290101T000000Z.backup"
	for _, name := range []string{earlierRelease, otherNode} {
		check(os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	operate := func(after time.Duration, version string) string {
		now = now.Add(after)
		name := operationName("cp", now, version)
		check(os.WriteFile(filepath.Join(dir, name), nil, 0o600))
		check(s.pruneOperations(filepath.Join(dir, name), "cp", config.Backups{}))
		return name
	}
	firstOfTheWeek, _, beforeUpgrade := operate(time.Minute, "1.32.3"), operate(time.Minute, "1.32.3"), operate(time.Minute, "1.32.3")
	var later []string
	for range 5 {
		later = append(later, operate(time.Minute, "1.33.4"))
	}
	want := slices.Concat([]string{otherNode, earlierRelease, firstOfTheWeek, beforeUpgrade}, later[2:])
	if got := listing(dir); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	for range 20 {
		operate(week, "1.33.4")
	}
	if got := listing(dir); !slices.Contains(got, beforeUpgrade) || len(got) > 10 {
		t.Errorf("months later there are %q", got)
	}
}
