package selfupgrade

import (
	"reflect"
	"testing"
)

func TestAnAttemptIsMadeOnce(t *testing.T) {
	fresh := upgradeRecord{Attempt: "1", SHA256: "new", Previous: "now", Kept: []string{"now", "new"}}
	last := func(attempt, sha, failure string, ended bool) upgradeRecord {
		return upgradeRecord{Attempt: attempt, SHA256: sha, Previous: "then", Kept: []string{"then"}, Failure: failure, Ended: ended}
	}
	done, again := fresh, fresh
	done.Ended, again.Kept = true, []string{"then"}
	for name, c := range map[string]struct {
		last      upgradeRecord
		installed bool
		want      upgradeRecord
	}{
		"the first":                       {upgradeRecord{}, false, fresh},
		"it is installed already":         {upgradeRecord{}, true, done},
		"it has passed":                   {last("1", "new", "", true), true, done},
		"it passed, and was replaced":     {last("1", "new", "", true), false, fresh},
		"it has failed":                   {last("1", "new", "no", true), false, last("1", "new", "no", true)},
		"it failed, and was put in place": {last("1", "new", "no", true), true, done},
		"another attempt has failed":      {last("0", "new", "no", true), false, fresh},
		"another binary has failed":       {last("1", "other", "no", true), false, fresh},
		"cut in the trial":                {last("1", "new", "", false), false, again},
		"cut after the link moved":        {last("0", "new", "", false), true, last("1", "new", "", false)},
		"cut on the way back":             {last("1", "new", "no", false), true, last("1", "new", "no", false)},
	} {
		if got := fresh.mergedWith(c.last, c.installed); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
