package status

import (
	"strings"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
)

func TestAnUnfinishedChangeHasBothWaysOut(t *testing.T) {
	for _, c := range []struct {
		change         UnfinishedChange
		shownAs, words string
	}{
		{UnfinishedChange{"1.33.4", "1.34.3", true, "up", v1alpha1.Running, ""}, "", ""},
		{UnfinishedChange{"1.33.4", "1.34.3", true, "up", v1alpha1.Paused, ""}, "warning", "resume rollback"},
		{UnfinishedChange{"1.33.4", "1.34.3", true, "up", v1alpha1.Failed, ""}, "problem", "retry rollback"},
		{UnfinishedChange{"1.33.4", "1.34.3", true, "", "", ""}, "problem", "1.34.3 rollback"},
		{UnfinishedChange{"1.33.4", "1.34.3", false, "", "", ""}, "problem", "1.34.3 recover"},
		{UnfinishedChange{"1.33.4", "", true, "", "", ""}, "warning", "--config rollback"},
	} {
		shownAs := strings.Repeat("warning", len(c.change.warnings()))
		if c.change.isProblem() {
			shownAs += "problem"
		}
		if shownAs != c.shownAs {
			t.Errorf("%+v: shown as %q", c.change, shownAs)
		}
		for word := range strings.FieldsSeq(c.words) {
			if fix := c.change.describe().Fix; !strings.Contains(fix, word) {
				t.Errorf("%+v: %s", c.change, fix)
			}
		}
	}
}
