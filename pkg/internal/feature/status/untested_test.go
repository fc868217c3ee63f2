package status

import (
	"slices"
	"strings"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
)

func TestAnUntestedLeaderIsShownAndKeepsItsLastResult(t *testing.T) {
	facts := healthy(t)
	facts.Untested = map[string]string{names.Scheduler: "policy 'limits'\ndenied request"}
	got := Evaluate(*facts)
	scheduler := got.ControlPlane[slices.IndexFunc(got.ControlPlane, func(c Component) bool { return c.Name == names.Scheduler })]
	if !got.Healthy || !strings.Contains(scheduler.Message, "unknown") ||
		len(got.Warnings) != 1 || !strings.Contains(got.Warnings[0], "kube-scheduler works; policy 'limits' denied request") {
		t.Errorf("got healthy %t, %+v and warnings %q", got.Healthy, scheduler, got.Warnings)
	}
	facts.LeaderResults[names.Scheduler] = report.LeaderResult{}
	if Evaluate(*facts).Healthy {
		t.Error("a leader that did no work is healthy once it cannot be tested")
	}
}
