package podcopy

import (
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/core/checkpoint"
)

func TestContentThatAStartProvedIsKept(t *testing.T) {
	first, second := checkpoint.Entry{Revision: "1"}, checkpoint.Entry{Revision: "2"}
	s := Stored{}.WithHistory(checkpoint.History{Current: first})
	for _, step := range []struct {
		name, digest, run string
		writes            bool
		asStarted         string
	}{
		{"the first copy", "a", "run-1", true, ""},
		{"a renewed token", "a", "run-1", false, ""},
		{"an edit under the running pod", "b", "run-1", true, "a"},
		{"a second edit", "c", "run-1", true, "a"},
		{"a start proves it", "c", "run-2", true, ""},
		{"another edit", "d", "run-2", true, "c"},
	} {
		writes, asStarted := s.Refresh(Copy{Digest: step.digest}, step.run), ""
		if s.AsStarted != nil {
			asStarted = s.AsStarted.Digest
		}
		if writes != step.writes || asStarted != step.asStarted || s.Copies["1"].Digest != step.digest {
			t.Fatalf("%s: writes %t, as started %q, newest %q", step.name, writes, asStarted, s.Copies["1"].Digest)
		}
	}
	if s = s.WithHistory(checkpoint.History{Current: second, Previous: first}); s.AsStarted != nil || s.Copies["1"].Digest != "c" {
		t.Errorf("the previous revision is not kept as it started: %+v", s)
	}
}
