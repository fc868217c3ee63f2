package released

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

// ExpectNoLoss fails the test unless value, encoded as JSON, has every value that stored has. It may have more.
func ExpectNoLoss[Text ~string | ~[]byte, T any](t *testing.T, stored Text, value T) {
	t.Helper()
	written, err := json.Marshal(value)
	testutil.NoError(t, err)
	var before, after any
	testutil.NoError(t, json.Unmarshal([]byte(stored), &before))
	testutil.NoError(t, json.Unmarshal(written, &after))
	for _, loss := range lostValues("", before, after) {
		t.Errorf("%T does not keep what %s wrote: %s", value, Commit, loss)
	}
}

// Decode decodes JSON as a T, and fails the test if any of its data is lost.
func Decode[T any](t *testing.T, stored []byte) (value T) {
	t.Helper()
	testutil.NoError(t, json.Unmarshal(stored, &value))
	ExpectNoLoss(t, stored, value)
	return value
}

// lostValues describes each value of before that after lacks or has changed.
func lostValues(path string, before, after any) (losses []string) {
	switch before := before.(type) {
	case map[string]any:
		if after, ok := after.(map[string]any); ok {
			for _, key := range slices.Sorted(maps.Keys(before)) {
				losses = append(losses, lostValues(path+"."+key, before[key], after[key])...)
			}
			return losses
		}
	case []any:
		if after, ok := after.([]any); ok && len(after) == len(before) {
			for i := range before {
				losses = append(losses, lostValues(fmt.Sprintf("%s[%d]", path, i), before[i], after[i])...)
			}
			return losses
		}
	default:
		if before == after {
			return nil
		}
	}
	return []string{fmt.Sprintf("%s was %.80v, and is %.80v", path, before, after)}
}
