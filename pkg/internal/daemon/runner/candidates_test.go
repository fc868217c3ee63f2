package runner

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/seat"
	"github.com/bootlet/bootlet/pkg/internal/system/seatdir"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestAPodsCandidates(t *testing.T) {
	old, desired := nodestate.Revision{SHA256: "old"}, nodestate.Revision{SHA256: "new"}
	tuned := nodestate.Revision{SHA256: "new", Config: []byte(`{"maxPods":9}`)}
	p := &podCandidates{runner: &runner{}, uid: "u", pod: "p", desired: desired}
	for _, step := range []struct {
		what       string
		checkpoint nodestate.Revision
		permit     seatdir.Permit
		want       []nodestate.Revision
	}{
		{"nothing without a permit", old, seatdir.Permit{}, nil},
		{"nor with another pod's", old, seatdir.Permit{PodUID: "other", Runs: desired}, nil},
		{"nor with one for another binary", old, seatdir.Permit{PodUID: "u", Runs: old}, nil},
		{"what is permitted", old, seatdir.Permit{PodUID: "u", Runs: desired}, []nodestate.Revision{desired}},
		{"the same once it is proven", desired, seatdir.Permit{PodUID: "u", Runs: desired}, []nodestate.Revision{desired}},
		{"a new config beside the last good one", desired, seatdir.Permit{PodUID: "u", Runs: tuned}, []nodestate.Revision{desired, tuned}},
		{"not one that has failed", desired, seatdir.Permit{PodUID: "u", Runs: tuned, Failure: "exited"}, []nodestate.Revision{desired}},
		{"a standby after another pod is proven", old, seatdir.Permit{}, []nodestate.Revision{desired}},
	} {
		p.updateRevisions(nodestate.ProvenKubelets{Revisions: []nodestate.Revision{step.checkpoint}}, step.permit)
		candidates := slices.DeleteFunc(p.candidates(), func(offer seatdir.Candidate) bool { return offer.Desired })
		hasRevision := func(got seatdir.Candidate, want nodestate.Revision) bool { return got.Revision == want.ID() }
		if !slices.EqualFunc(candidates, step.want, hasRevision) {
			t.Errorf("%s: got %+v", step.what, candidates)
		}
		if err := p.exitError(seat.State{}); err != nil {
			t.Errorf("%s: the container ends: %v", step.what, err)
		}
	}
}

func TestManagersStateGoesOnlyWhenItsSettingsChange(t *testing.T) {
	root := t.TempDir()
	state := filepath.Join(root, "cpu_manager_state")
	for _, step := range []struct {
		config string
		kept   bool
	}{
		{`{"cpuManagerPolicy":"static"}`, true},
		{`{"cpuManagerPolicy":"static","maxPods":9}`, true},
		{`{"cpuManagerPolicy":"static","reservedSystemCPUs":"0"}`, false},
		{`{}`, false},
		{`{"cpuManagerPolicy":"none","reservedSystemCPUs":"0"}`, true},
	} {
		testutil.NoError(t, os.WriteFile(state, nil, 0o600))
		testutil.NoError(t, clearStaleManagerState(filepath.Join(root, "record"), root, nodestate.Revision{Config: []byte(step.config)}))
		if fsutil.Exists(state) != step.kept {
			t.Errorf("%s: the state should be kept: %v", step.config, step.kept)
		}
	}
}
