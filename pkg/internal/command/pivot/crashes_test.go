package pivot

import (
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/system/cri"
)

func TestWhenAComponentIsGivenUp(t *testing.T) {
	ended := cri.Details{Started: true}
	crash := cri.Details{Started: true, ExitCode: 1, Message: "error: context canceled"}
	noStart := cri.Details{ExitCode: 128, Message: "in whatever words the runtime has"}
	for name, c := range map[string]struct {
		containers []cri.Details
		want       bool
	}{
		"it ends in order":              {[]cri.Details{ended, ended, crash}, false},
		"two crashes":                   {[]cri.Details{crash, crash}, true},
		"a cancelled start and a crash": {[]cri.Details{noStart, crash}, false},
		"it never starts":               {[]cri.Details{noStart, noStart, noStart}, true},
	} {
		var pod podFailures
		for _, container := range c.containers {
			pod = pod.with(container)
		}
		if pod.exceedsLimit() != c.want {
			t.Errorf("%s: got %+v", name, pod)
		}
	}
}
