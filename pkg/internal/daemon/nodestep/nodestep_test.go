package nodestep

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/artifact/bundle"
	"github.com/bootlet/bootlet/pkg/internal/core/operation"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

// newRunner has no kubeconfig and no keys, so it reaches neither the API nor etcd.
// A test must not finish a reboot or a certificate action with it: those call the host's systemd.
func newRunner(t *testing.T) *Runner {
	return &Runner{
		Node: nodestate.Node{Root: t.TempDir()}, Settings: nodestate.Settings{Name: "cp-1"},
		Log: slog.New(slog.DiscardHandler), Tell: func(v1alpha1.Answer) {},
	}
}

func running(action v1alpha1.Action) nodestate.StepState {
	return nodestate.StepState{
		Order: v1alpha1.NodeStepSpec{ID: "1", Action: action}, Answer: v1alpha1.Answer{ID: "1", State: v1alpha1.StateRunning},
	}
}

func put(t *testing.T, node nodestate.Node, path, content string) {
	t.Helper()
	testutil.NoError(t, fsutil.WriteFile(node.Path(path), []byte(content), 0o600))
}

// runUntilAnswered runs r as a new agent would, and returns the first answer that ends the step.
func runUntilAnswered(t *testing.T, r *Runner) (last v1alpha1.Answer) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	r.Tell = func(answer v1alpha1.Answer) {
		last = answer
		if answer.State != v1alpha1.StateRunning {
			cancel()
		}
	}
	r.Run(ctx)
	return last
}

func TestAnUnfinishedStepResumesWithoutTheAPI(t *testing.T) {
	r := newRunner(t)
	put(t, r.Node, bundle.Dir+"/digest", "a bundle")
	testutil.NoError(t, r.Node.StepFile().Write(running(v1alpha1.Tidy)))
	answer := runUntilAnswered(t, r)
	stored := testutil.Must(r.Node.StepFile().Read())
	if answer.State != v1alpha1.StateDone || stored.Answer.State != v1alpha1.StateDone || r.Node.Has(bundle.Dir) {
		t.Errorf("answered %+v, and stored %+v", answer, stored.Answer)
	}
}

func TestAFailureIsStoredAndToldAgainAfterARestart(t *testing.T) {
	r := newRunner(t)
	testutil.NoError(t, r.Node.StepFile().Write(running("OfALaterRelease")))
	restarted := *r
	for _, agent := range []*Runner{r, &restarted} {
		if answer := runUntilAnswered(t, agent); answer.State != v1alpha1.StateFailed || !strings.Contains(answer.Message, "OfALaterRelease") {
			t.Errorf("answered %+v", answer)
		}
	}
}

func TestAStoppedAgentLeavesItsStepToTheNext(t *testing.T) {
	r := newRunner(t)
	r.record = running(v1alpha1.Tidy)
	r.Tell = func(answer v1alpha1.Answer) { t.Errorf("answered %+v", answer) }
	testutil.NoError(t, r.Node.StepFile().Write(r.record))
	stopped, stop := context.WithCancel(t.Context())
	stop()
	testutil.NoError(t, r.finish(stopped))
	if stored := testutil.Must(r.Node.StepFile().Read()); stored.Answer.State != v1alpha1.StateRunning {
		t.Errorf("stored %+v", stored.Answer)
	}
}

func TestAnAdoptedNodeRefusesWhatIsKubeadms(t *testing.T) {
	r := newRunner(t)
	r.Settings.Adoption = &nodestate.Adoption{}
	for _, action := range []v1alpha1.Action{v1alpha1.Backup, v1alpha1.Configure, v1alpha1.Record, v1alpha1.NewAuthorities} {
		if err := r.perform(t.Context(), running(action).Order); !errors.Is(err, operation.ErrKubeadms) {
			t.Errorf("%s: got %v", action, err)
		}
	}
}

func TestAnUnreadableSetupIsRefusedAndKept(t *testing.T) {
	r := newRunner(t)
	put(t, r.Node, nodestate.StateDir+"/bootstrap.json", "damaged")
	before := testutil.Files(t, r.Node.Root)
	for _, action := range []v1alpha1.Action{v1alpha1.Backup, v1alpha1.Configure, v1alpha1.Record, v1alpha1.NewAuthorities} {
		testutil.ErrorContains(t, r.perform(t.Context(), running(action).Order), "cannot tell how far")
	}
	if after := testutil.Files(t, r.Node.Root); !maps.Equal(before, after) {
		t.Errorf("the node now has %v", after)
	}
}

func TestAMemberThatCannotBeAskedFailsTheCheck(t *testing.T) {
	r := newRunner(t)
	testutil.NoError(t, r.checkEtcd(t.Context(), true))
	put(t, r.Node, nodestate.EtcdManifest, "a manifest")
	testutil.ErrorContains(t, r.checkEtcd(t.Context(), true), "etcd's authority")
}

func TestTheTrialOfAnEtcdManifest(t *testing.T) {
	for name, c := range map[string]struct {
		works   []string
		stopped bool
		// manifest is the one that is left. While onTrial, the last good one is kept for the next agent.
		manifest, err string
		onTrial       bool
	}{
		"the new one works": {works: []string{"new", "good"}, manifest: "new"},
		"the new one fails": {works: []string{"good"}, manifest: "good", err: "back on its last good manifest"},
		"both fail":         {manifest: "good", err: "did not bring it back", onTrial: true},
		"the agent stops":   {stopped: true, manifest: "new", err: context.Canceled.Error(), onTrial: true},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRunner(t)
			put(t, r.Node, nodestate.EtcdManifest, "new")
			put(t, r.Node, nodestate.LastGoodEtcdManifest, "good")
			manifest := func() string { return testutil.Files(t, r.Node.Root)[nodestate.EtcdManifest] }
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			err := r.judgeEtcd(ctx, func(context.Context) error {
				if c.stopped {
					stop()
				}
				if !slices.Contains(c.works, manifest()) {
					return errors.New("etcd cannot start")
				}
				return nil
			})
			if c.err == "" {
				testutil.NoError(t, err)
			} else {
				testutil.ErrorContains(t, err, c.err)
			}
			if onTrial := r.Node.Has(nodestate.LastGoodEtcdManifest); manifest() != c.manifest || onTrial != c.onTrial {
				t.Errorf("the manifest is %q; on trial: %t", manifest(), onTrial)
			}
		})
	}
}
