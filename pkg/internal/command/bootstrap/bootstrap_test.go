package bootstrap

import (
	"io"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/feature/assetdir"
	"github.com/bootlet/bootlet/pkg/internal/feature/install"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

// testOptions keep the asset directory below the node's root.
func testOptions(t *testing.T, node nodestate.Node) Options {
	return Options{AssetDir: node.Path(nodestate.AssetDir), Render: new(testCluster(t)), Timeout: time.Second, Out: io.Discard}
}

// expectRefusal fails the test unless Run says want, and changes no file.
func expectRefusal(t *testing.T, node nodestate.Node, options Options, want string) {
	t.Helper()
	before := testutil.Files(t, node.Root)
	_, err := Run(t.Context(), node, options)
	testutil.ErrorContains(t, err, want)
	if !maps.Equal(before, testutil.Files(t, node.Root)) {
		t.Error("the refused run has changed files")
	}
}

// installedNode has the keys and settings of a first node that has come as far as phase.
func installedNode(t *testing.T, phase nodestate.Phase) nodestate.Node {
	node, cluster := nodestate.Node{Root: t.TempDir()}, testCluster(t)
	testutil.NoError(t, assetdir.Render(t.Context(), node.Path(nodestate.AssetDir), cluster, time.Now()))
	testutil.NoError(t, install.CopyCredentials(node, node.Path(nodestate.AssetDir)))
	testutil.NoError(t, node.SettingsFile().Write(nodestate.Settings{Name: cluster.Node.Name, RuntimeSocket: node.Path("absent.sock")}))
	testutil.NoError(t, node.SetupFile().Write(nodestate.SetupState{Phase: phase, Cluster: cluster}))
	return node
}

func plannedSteps(t *testing.T, node nodestate.Node, options Options) string {
	t.Helper()
	var out strings.Builder
	options.DryRun, options.Out = true, &out
	result, err := Run(t.Context(), node, options)
	testutil.NoError(t, err)
	testutil.NoError(t, result.WriteText(&out))
	_, steps, _ := strings.Cut(out.String(), "the steps would be:\n")
	return steps
}

func TestAnUnreadableSetupIsRefused(t *testing.T) {
	node := nodestate.Node{Root: t.TempDir()}
	testutil.NoError(t, fsutil.WriteFile(node.Path(nodestate.StateDir, "bootstrap.json"), []byte("damaged"), 0o600))
	expectRefusal(t, node, testOptions(t, node), "cannot tell how far")
}

func TestAHostThatHasJoinedStartsNoCluster(t *testing.T) {
	for _, setup := range []nodestate.SetupState{
		{Phase: nodestate.Started, Joined: true}, {Phase: nodestate.Finished, Joined: true, ControlPlane: true},
	} {
		node := nodestate.Node{Root: t.TempDir()}
		setup.Cluster = testCluster(t)
		testutil.NoError(t, node.SetupFile().Write(setup))
		expectRefusal(t, node, testOptions(t, node), "has joined cluster")
	}
}

func TestAHostThatHasStoodDownStartsNoCluster(t *testing.T) {
	node := nodestate.Node{Root: t.TempDir()}
	testutil.NoError(t, node.StandDownFile().Write(nodestate.StandDown{RecoveredServer: "192.0.2.20"}))
	expectRefusal(t, node, testOptions(t, node), "has stopped its control plane")
}

func TestStartNeedsARenderedCluster(t *testing.T) {
	node := nodestate.Node{Root: t.TempDir()}
	options := testOptions(t, node)
	options.Render = nil
	expectRefusal(t, node, options, "holds no rendered cluster")
}

func TestARunningClusterRefusesOtherKeys(t *testing.T) {
	node := installedNode(t, nodestate.Finished)
	options := testOptions(t, node)
	options.AssetDir, options.DryRun = node.Path("other"), true
	testutil.NoError(t, assetdir.Render(t.Context(), options.AssetDir, testCluster(t), time.Now()))
	expectRefusal(t, node, options, "keys of another cluster")
}

func TestASecondRunNeverBringsTheTemporaryControlPlaneBack(t *testing.T) {
	for phase, want := range map[nodestate.Phase]string{
		nodestate.Pivoted:  "  Remove the temporary control plane\n  Check the cluster\n",
		nodestate.Finished: "  Check the cluster\n",
	} {
		node := installedNode(t, phase)
		if got := plannedSteps(t, node, testOptions(t, node)); got != want {
			t.Errorf("%s: the steps are\n%s", phase, got)
		}
	}
}

func TestWithNoSettingsAFinishedClusterIsTakenAsItIs(t *testing.T) {
	node := installedNode(t, nodestate.Finished)
	upgraded := testutil.Must(node.Setup())
	upgraded.Cluster.APIServer.ExtraArgs = []string{"--v=2"}
	testutil.NoError(t, node.SetupFile().Write(upgraded))
	options := testOptions(t, node)
	options.DryRun = true
	expectRefusal(t, node, options, "other settings for: apiServer")
	options.NoSettings = true
	if got := plannedSteps(t, node, options); got != "  Check the cluster\n" {
		t.Errorf("the steps are\n%s", got)
	}
}
