package released

import (
	"encoding/json"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestLostValues(t *testing.T) {
	const stored = `{"name": "a", "ready": false, "items": [{"n": 1}]}`
	for written, want := range map[string]int{
		stored: 0,
		`{"name": "a", "ready": false, "items": [{"n": 1, "new": 2}], "new": 1}`: 0,
		`{"name": "b", "ready": false, "items": [{"n": 1}]}`:                     1,
		`{"name": ["a"], "ready": false, "items": [{"n": 1}]}`:                   1,
		`{"name": "a", "items": [{"n": 1}]}`:                                     1,
		`{"name": "a", "ready": false, "items": [{"N": 1}]}`:                     1,
		`{"name": "a", "ready": false, "items": []}`:                             1,
		`{}`:   3,
		`null`: 1,
	} {
		var before, after any
		testutil.NoError(t, json.Unmarshal([]byte(stored), &before))
		testutil.NoError(t, json.Unmarshal([]byte(written), &after))
		if got := lostValues("", before, after); len(got) != want {
			t.Errorf("%s: got %q, want %d losses", written, got, want)
		}
	}
}
