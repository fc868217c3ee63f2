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

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/artifact/bundle"
	"github.com/bootlet/bootlet/pkg/internal/core/operation"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

// newExecutor has no kubeconfig and no keys, so it reaches neither the API nor etcd.
// A test must not finish a reboot or a certificate action with it: those call the host's systemd.
func newExecutor(t *testing.T) *Executor {
	return &Executor{
		Node: nodestate.Node{Root: t.TempDir()}, Settings: nodestate.Settings{Name: "cp-1"},
		Log: slog.New(slog.DiscardHandler), Report: func(v1alpha1.StepResult) {},
	}
}

func running(action v1alpha1.Action) nodestate.StepState {
	return nodestate.StepState{
		Spec: v1alpha1.NodeStepSpec{ID: "1", Action: action}, Result: v1alpha1.StepResult{ID: "1", State: v1alpha1.StateRunning},
	}
}

func put(t *testing.T, node nodestate.Node, path, content string) {
	t.Helper()
	testutil.NoError(t, fsutil.WriteFile(node.Path(path), []byte(content), 0o600))
}

// runUntilResult runs r as a new agent would, and returns the first result that ends the step.
func runUntilResult(t *testing.T, e *Executor) (last v1alpha1.StepResult) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	e.Report = func(answer v1alpha1.StepResult) {
		last = answer
		if answer.State != v1alpha1.StateRunning {
			cancel()
		}
	}
	e.Run(ctx)
	return last
}

func TestAnUnfinishedStepResumesWithoutTheAPI(t *testing.T) {
	e := newExecutor(t)
	put(t, e.Node, bundle.Dir+"/digest", "a bundle")
	testutil.NoError(t, e.Node.StepFile().Write(running(v1alpha1.Tidy)))
	answer := runUntilResult(t, e)
	stored := testutil.Must(e.Node.StepFile().Read())
	if answer.State != v1alpha1.StateDone || stored.Result.State != v1alpha1.StateDone || e.Node.Has(bundle.Dir) {
		t.Errorf("answered %+v, and stored %+v", answer, stored.Result)
	}
}

func TestOnlyANewMinorOfEtcdIsRecordedEarly(t *testing.T) {
	at := func(etcd string) config.Cluster { return config.Cluster{Etcd: config.Etcd{Version: etcd}} }
	for next, want := range map[string]string{"3.5.37": "3.5.30", "3.6.5": "3.6.5"} {
		e := newExecutor(t)
		testutil.NoError(t, e.Node.SetupFile().Write(nodestate.SetupState{Phase: nodestate.Finished, Cluster: at("3.5.30")}))
		testutil.NoError(t, e.recordEtcdMinor(at(next)))
		if got := testutil.Must(e.Node.Setup()).Cluster.EtcdVersion(); got != want {
			t.Errorf("after a move to %s, a recovery would start %s", next, got)
		}
	}
}

func TestAFailureIsStoredAndReportedAgainAfterARestart(t *testing.T) {
	e := newExecutor(t)
	testutil.NoError(t, e.Node.StepFile().Write(running("OfALaterRelease")))
	restarted := *e
	for _, agent := range []*Executor{e, &restarted} {
		if answer := runUntilResult(t, agent); answer.State != v1alpha1.StateFailed || !strings.Contains(answer.Message, "OfALaterRelease") {
			t.Errorf("answered %+v", answer)
		}
	}
}

func TestAStoppedAgentLeavesItsStepToTheNext(t *testing.T) {
	e := newExecutor(t)
	e.state = running(v1alpha1.Tidy)
	e.Report = func(answer v1alpha1.StepResult) { t.Errorf("answered %+v", answer) }
	testutil.NoError(t, e.Node.StepFile().Write(e.state))
	stopped, stop := context.WithCancel(t.Context())
	stop()
	testutil.NoError(t, e.runStep(stopped))
	if stored := testutil.Must(e.Node.StepFile().Read()); stored.Result.State != v1alpha1.StateRunning {
		t.Errorf("stored %+v", stored.Result)
	}
}

func TestAnAdoptedNodeRefusesWhatIsKubeadms(t *testing.T) {
	e := newExecutor(t)
	e.Settings.Adoption = &nodestate.Adoption{}
	for _, action := range []v1alpha1.Action{v1alpha1.Backup, v1alpha1.Configure, v1alpha1.Record, v1alpha1.NewAuthorities} {
		if err := e.perform(t.Context(), running(action).Spec); !errors.Is(err, operation.ErrManagedByKubeadm) {
			t.Errorf("%s: got %v", action, err)
		}
	}
}

func TestAnUnreadableSetupIsRefusedAndKept(t *testing.T) {
	e := newExecutor(t)
	put(t, e.Node, nodestate.StateDir+"/bootstrap.json", "damaged")
	before := testutil.Files(t, e.Node.Root)
	for _, action := range []v1alpha1.Action{v1alpha1.Backup, v1alpha1.Configure, v1alpha1.Record, v1alpha1.NewAuthorities} {
		testutil.ErrorContains(t, e.perform(t.Context(), running(action).Spec), "cannot tell how far")
	}
	if after := testutil.Files(t, e.Node.Root); !maps.Equal(before, after) {
		t.Errorf("the node now has %v", after)
	}
}

func TestAMemberThatCannotBeAskedFailsTheCheck(t *testing.T) {
	e := newExecutor(t)
	testutil.NoError(t, e.checkEtcd(t.Context(), true))
	put(t, e.Node, nodestate.EtcdManifest, "a manifest")
	testutil.ErrorContains(t, e.checkEtcd(t.Context(), true), "etcd's authority")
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
			e := newExecutor(t)
			put(t, e.Node, nodestate.EtcdManifest, "new")
			put(t, e.Node, nodestate.LastGoodEtcdManifest, "good")
			manifest := func() string { return testutil.Files(t, e.Node.Root)[nodestate.EtcdManifest] }
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			err := e.finishEtcdTrial(ctx, func(context.Context) error {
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
			if onTrial := e.Node.Has(nodestate.LastGoodEtcdManifest); manifest() != c.manifest || onTrial != c.onTrial {
				t.Errorf("the manifest is %q; on trial: %t", manifest(), onTrial)
			}
		})
	}
}
