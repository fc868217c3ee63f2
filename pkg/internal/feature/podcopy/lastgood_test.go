package podcopy

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/core/checkpoint"
	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
)

func TestTheRevisionThatLastWorkedIsNeverOfAnotherVersion(t *testing.T) {
	of := func(image string) Copy {
		pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Image: image}}}}
		return Copy{Name: "leader", Digest: strings.Repeat("0", 64), Pod: pod}
	}
	for name, c := range map[string]struct {
		worked      bool
		image, want string
	}{
		"an edit that has worked":         {true, "v1", ""},
		"an edit that has not":            {false, "v1", "old"},
		"an upgrade that has yet to lead": {false, "v2", ""},
	} {
		dir := statefile.Dir{t.TempDir()}
		err := StoredFile(dir, "leader").Write(Stored{
			History: checkpoint.History{
				Current:  checkpoint.Entry{Revision: "new", Worked: c.worked},
				Previous: checkpoint.Entry{Revision: "old", Worked: true},
			},
			Copies: map[string]Copy{"old": of("v1"), "new": of(c.image)},
		})
		if got, _, found := ReadCurrent(dir, "leader"); err != nil || !found || got != "new" {
			t.Errorf("%s: the last good revision is %q, not the current one (%v)", name, got, err)
		}
		if got, _, found := ReadLastWorking(dir, "leader"); found != (c.want != "") || got != c.want {
			t.Errorf("%s: the revision that last worked is %q, not %q", name, got, c.want)
		}
	}
}
