package recovery

import (
	"errors"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/command/pivot"
	"github.com/bootlet/bootlet/pkg/internal/core/checkpoint"
	"github.com/bootlet/bootlet/pkg/internal/feature/podcopy"
	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
)

func renderedSet(t *testing.T, name string) *appsv1.DaemonSet {
	t.Helper()
	sets := renderedSets(t)
	return sets[slices.IndexFunc(sets, func(set *appsv1.DaemonSet) bool { return set.Name == name })]
}

// editedSet is the rendered DaemonSet with a flag that names its revision.
func editedSet(t *testing.T, name, revision string) *appsv1.DaemonSet {
	t.Helper()
	set := renderedSet(t, name)
	container := &set.Spec.Template.Spec.Containers[0]
	container.Command = append(container.Command, "--revision="+revision)
	return set
}

func revisionOf(s componentSpec) string {
	for _, arg := range s.set.Spec.Template.Spec.Containers[0].Command {
		if revision, found := strings.CutPrefix(arg, "--revision="); found {
			return revision
		}
	}
	return "settings"
}

func checkpointsWith(t *testing.T, name string, history checkpoint.History) statefile.Dir {
	t.Helper()
	snapshots := map[string]podcopy.Copy{}
	for _, revision := range []string{history.Current.Revision, history.Previous.Revision} {
		if revision != "" {
			snapshots[revision] = podcopy.Copy{Name: name, Digest: strings.Repeat("0", 64), Pod: checkpointOf(t, editedSet(t, name, revision))}
		}
	}
	file := statefile.File[map[string]any]{Dir: statefile.Dir{t.TempDir()}, Name: name + ".json", Version: 1}
	if err := file.Write(map[string]any{"ledger": history, "snapshots": snapshots}); err != nil {
		t.Fatal(err)
	}
	return file.Dir
}

func TestTheNewestSpecIsTriedFirstAndTheSettingsLast(t *testing.T) {
	type history = checkpoint.History
	old := checkpoint.Entry{Revision: "old", Worked: true}
	untested, tested := checkpoint.Entry{Revision: "new"}, checkpoint.Entry{Revision: "new", Worked: true}
	for name, c := range map[string]struct {
		component string
		history   history
		ofBackup  bool
		want      string
	}{
		"an edit that runs, and has yet to lead": {names.Scheduler, history{Current: untested, Previous: old}, true, "new new old settings"},
		"the same with no backup": {
			names.ControllerManager, history{Current: untested, Previous: old}, false, "new old settings",
		},
		"an edit that has worked":                     {names.Scheduler, history{Current: tested, Previous: old}, true, "new new settings"},
		"an edit that has yet to reach the node":      {names.ControllerManager, history{Current: old}, true, "new old settings"},
		"an edit that has stalled a live cluster":     {names.Scheduler, history{Current: old}, false, "old settings"},
		"an edit after one that did no work":          {names.Scheduler, history{Current: old, Rejected: "uid"}, true, "new old settings"},
		"an API server's edit with no test start":     {names.APIServer, history{Current: old}, true, "old settings"},
		"a DaemonSet of which there is no checkpoint": {names.Scheduler, history{}, true, "new settings"},
	} {
		held := []appsv1.DaemonSet{*editedSet(t, c.component, "new")}
		var got []string
		for _, s := range candidateSpecs(renderedSet(t, c.component), held, checkpointsWith(t, c.component, c.history), c.ofBackup) {
			got = append(got, revisionOf(s))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAnEditThatChangesNoFlagIsRecoveredToo(t *testing.T) {
	const name = names.Scheduler
	edited := editedSet(t, name, "old")
	edited.Spec.Template.Spec.Containers[0].Image = "example.test/scheduler:patched"
	checkpoints := checkpointsWith(t, name, checkpoint.History{Current: checkpoint.Entry{Revision: "old", Worked: true}})
	first := candidateSpecs(renderedSet(t, name), []appsv1.DaemonSet{*edited}, checkpoints, true)[0]
	if got := first.set.Spec.Template.Spec.Containers[0].Image; got != "example.test/scheduler:patched" {
		t.Errorf("the first spec is %s, with the image %s", first.origin, got)
	}
}

func TestEachFailureLeadsToTheNextSpec(t *testing.T) {
	const name = names.Scheduler
	history := checkpoint.History{Current: checkpoint.Entry{Revision: "new"}, Previous: checkpoint.Entry{Revision: "old", Worked: true}}
	all := candidateSpecs(renderedSet(t, name), []appsv1.DaemonSet{*editedSet(t, name, "newest")}, checkpointsWith(t, name, history), true)
	r := &recoverer{}
	var tried []string
	for again := true; again && len(tried) <= len(all); {
		r.specs, r.journal.Pivoted = map[string]componentSpec{name: r.journal.nextSpec(all)}, true
		tried = append(tried, revisionOf(r.specs[name]))
		if again = r.fallBack(name); again == r.journal.Pivoted {
			t.Errorf("after %q: another attempt is %t, and so is having pivoted", tried, again)
		}
	}
	if want := []string{"newest", "new", "old", "settings"}; !slices.Equal(tried, want) {
		t.Errorf("tried %q, want %q", tried, want)
	}
	if r.fallBack("etcd") {
		t.Error("etcd has another spec")
	}
}

func TestOnlyAnEditThatWasNeverProvenIsBlamedForATimeout(t *testing.T) {
	timeout := errors.New("timed out")
	r := &recoverer{specs: map[string]componentSpec{
		names.ControllerManager: {origin: originCheckpoint}, names.Scheduler: {origin: originBackupDaemonSet},
	}}
	if failure, _ := errors.AsType[pivot.ComponentError](r.blameUnprovenEdit(timeout, report.Node{})); failure.Component != names.Scheduler {
		t.Errorf("blamed %q", failure.Component)
	}
	proven := report.Node{Checkpoints: []report.Checkpoint{{Name: names.Scheduler, Revision: "abc"}}}
	if failure, blamed := errors.AsType[pivot.ComponentError](r.blameUnprovenEdit(timeout, proven)); blamed {
		t.Errorf("blamed %q", failure.Component)
	}
}
