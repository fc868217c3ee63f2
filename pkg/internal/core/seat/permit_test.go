package seat

import (
	"slices"
	"testing"
	"time"
)

// tries lets the pod "old" offer a second revision, under a change.
func (s *story) tries(change string) *story {
	s.observed.Candidates = slices.DeleteFunc(s.observed.Candidates, func(c Candidate) bool { return c.ID == "new" })
	s.observed.Candidates = append(s.observed.Candidates, Candidate{ID: "new", Runner: "old", Pod: "old", Trial: change})
	return s.after(0)
}

func TestARevisionOnTrial(t *testing.T) {
	for name, tell := range map[string]func(*story){
		"gets one try, and the last good one goes straight back": func(s *story) {
			s.kubelet(Exited).seated("old").because(ReasonExited).serves().after(time.Hour).seated("old")
		},
		"is not tried again after a reboot": func(s *story) {
			s.kubelet(FailedTrial).reboot().arrive("system", "old").tries("first").seated("old")
		},
		"is tried again under another change": func(s *story) {
			s.kubelet(Exited).serves().tries("second").seated("new").failures("new", 0)
		},
		"is not blamed for a power cut": func(s *story) { s.reboot().arrive("system", "old").tries("first").seated("new") },
		"has a pod's usual tries once it has passed": func(s *story) {
			s.kubelet(Proven, Exited).serves().after(5 * time.Second).seated("new")
		},
		"yields when its permit is withdrawn": func(s *story) { s.dies("new").seated("old").failures("new", 0) },
	} {
		t.Run(name, func(t *testing.T) {
			s := &story{T: t, now: Instant(time.Second)}
			tell(s.arrive("system", "old").serves().kubelet(Proven).tries("first").seated("new").serves())
		})
	}
}
