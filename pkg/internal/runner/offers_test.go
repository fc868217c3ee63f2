package runner

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/disk"
	"github.com/bootlet/bootlet/pkg/internal/revision"
	"github.com/bootlet/bootlet/pkg/internal/seat"
	"github.com/bootlet/bootlet/pkg/internal/seattable"
)

func TestWhatAPodOffers(t *testing.T) {
	old, wish := revision.Revision{SHA256: "old"}, revision.Revision{SHA256: "new"}
	tuned := revision.Revision{SHA256: "new", Config: []byte(`{"maxPods":9}`)}
	p := &podOffers{runner: &runner{}, uid: "u", pod: "p", wish: wish}
	for _, step := range []struct {
		what       string
		checkpoint revision.Revision
		permit     seattable.Permit
		want       []revision.Revision
	}{
		{"nothing without a permit", old, seattable.Permit{}, nil},
		{"nor with another pod's", old, seattable.Permit{PodUID: "other", Runs: wish}, nil},
		{"nor with one for another binary", old, seattable.Permit{PodUID: "u", Runs: old}, nil},
		{"what is permitted", old, seattable.Permit{PodUID: "u", Runs: wish}, []revision.Revision{wish}},
		{"the same once it is proven", wish, seattable.Permit{PodUID: "u", Runs: wish}, []revision.Revision{wish}},
		{"a new config beside the last good one", wish, seattable.Permit{PodUID: "u", Runs: tuned}, []revision.Revision{wish, tuned}},
		{"not one that has failed", wish, seattable.Permit{PodUID: "u", Runs: tuned, Failure: "exited"}, []revision.Revision{wish}},
		{"a standby after another pod is proven", old, seattable.Permit{}, []revision.Revision{wish}},
	} {
		p.follow(revision.Checkpoint{Revisions: []revision.Revision{step.checkpoint}}, step.permit)
		candidates := slices.DeleteFunc(p.list(), func(offer seattable.Offer) bool { return offer.Wish })
		if !slices.EqualFunc(candidates, step.want, func(offer seattable.Offer, want revision.Revision) bool { return offer.Revision == want.ID() }) {
			t.Errorf("%s: got %+v", step.what, candidates)
		}
		if err := p.verdict(seat.State{}); err != nil {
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
		if err := errors.Join(os.WriteFile(state, nil, 0o600), clearPlacement(filepath.Join(root, "record"), root, revision.Revision{Config: []byte(step.config)})); err != nil {
			t.Fatal(err)
		}
		if disk.Exists(state) != step.kept {
			t.Errorf("%s: the state should be kept: %v", step.config, step.kept)
		}
	}
}
