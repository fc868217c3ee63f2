package recovery

import (
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"testing"
	"time"

	"google.golang.org/grpc"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/feature/assetdir"
	"github.com/bootlet/bootlet/pkg/internal/feature/install"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// brokenRuntime has no pods, and starts none.
type brokenRuntime struct {
	runtimeapi.RuntimeServiceClient
}

func (brokenRuntime) RunPodSandbox(context.Context, *runtimeapi.RunPodSandboxRequest,
	...grpc.CallOption) (*runtimeapi.RunPodSandboxResponse, error) {
	return nil, errors.New("no sandbox image")
}

func (brokenRuntime) ListPodSandbox(context.Context, *runtimeapi.ListPodSandboxRequest,
	...grpc.CallOption) (*runtimeapi.ListPodSandboxResponse, error) {
	return &runtimeapi.ListPodSandboxResponse{}, nil
}

// newRecoverer is a recovery on an empty root.
// A test must not call probeServers or stopOldControlPlane, which use the host's ports and systemd.
func newRecoverer(t *testing.T, source etcdSource) *recoverer {
	cluster := config.Cluster{Node: config.Node{Name: "cp-1", Addresses: []string{"192.0.2.10"}}}
	cluster.Default(config.Host{})
	r := &recoverer{journal: journal{ID: "first", Cluster: cluster, Etcd: source}}
	r.Host = install.Host{
		Node: nodestate.Node{Root: t.TempDir()}, Cluster: cluster, Settings: nodestate.Settings{Name: "cp-1"},
		Runtime: &cri.Client{Runtime: brokenRuntime{}},
	}
	return r
}

func put(t *testing.T, node nodestate.Node, path, content string) {
	t.Helper()
	testutil.NoError(t, fsutil.WriteFile(node.Path(path), []byte(content), 0o600))
}

func TestARefusedRecoveryAsksNothingAndChangesNothing(t *testing.T) {
	for want, prepare := range map[string]func(nodestate.Node, *Options){
		"cannot tell how far":    func(node nodestate.Node, _ *Options) { put(t, node, nodestate.StateDir+"/bootstrap.json", "damaged") },
		"cannot read the backup": func(node nodestate.Node, o *Options) { o.Backup = node.Path("absent.backup") },
		"this node is a worker": func(node nodestate.Node, o *Options) {
			testutil.NoError(t, node.SetupFile().Write(nodestate.SetupState{Phase: nodestate.Finished, Joined: true}))
			o.QuorumLost = true
		},
	} {
		node := nodestate.Node{Root: t.TempDir()}
		options := Options{Out: io.Discard, Confirm: func() error { return errors.New("it has asked") }}
		prepare(node, &options)
		before := testutil.Files(t, node.Root)
		testutil.ErrorContains(t, Run(t.Context(), node, options), want)
		if !maps.Equal(before, testutil.Files(t, node.Root)) {
			t.Errorf("%s: files have changed", want)
		}
	}
}

func TestWhatHappensWhileTheUserConfirmsIsNoticed(t *testing.T) {
	for want, meanwhile := range map[string]func(nodestate.Node) error{
		"another recovery has run":      func(node nodestate.Node) error { return journalFile(node).Write(journal{ID: "other"}) },
		"has stopped its control plane": func(node nodestate.Node) error { return node.StandDownFile().Write(nodestate.StandDown{}) },
	} {
		r := newRecoverer(t, keepEtcd)
		r.state = hostState{ControlPlane: true, HasKeys: true, HasData: true}
		testutil.NoError(t, r.checkAgain(t.Context()))
		testutil.NoError(t, meanwhile(r.Node))
		testutil.ErrorContains(t, r.checkAgain(t.Context()), want)
	}
}

func TestASecondAttemptKeepsTheCopiesOfTheFirst(t *testing.T) {
	r := newRecoverer(t, keepEtcd)
	put(t, r.Node, nodestate.StateCopyDir+"/node.json", "the mirror")
	for _, content := range []string{"original", "replaced"} {
		put(t, r.Node, nodestate.CAFile, content)
		put(t, r.Node, nodestate.StateDir+"/node.json", content)
		testutil.NoError(t, r.copyHostFiles())
	}
	want := map[string]string{"/kubernetes/pki/ca.crt": "original", "/node.json": "original"}
	if got := testutil.Files(t, r.Node.Path(r.journal.replacedDir())); !maps.Equal(got, want) {
		t.Errorf("the copies are %v", got)
	}
}

func TestAFailedRestoreLeavesEtcdsDataAndNothingElse(t *testing.T) {
	for source, want := range map[etcdSource]string{fromSurvivor: "no sandbox image", fromBackup: "cannot read the backup"} {
		r := newRecoverer(t, source)
		r.Backup = r.Node.Path("absent.backup")
		put(t, r.Node, nodestate.EtcdMemberDir+"/snap/db", "data")
		before := testutil.Files(t, r.Node.Root)
		testutil.ErrorContains(t, ui.NewReporter(io.Discard).Run(t.Context(), ui.Do("restore", r.replaceEtcd)), want)
		if after := testutil.Files(t, r.Node.Root); !maps.Equal(before, after) || r.journal.EtcdReplaced {
			t.Errorf("from the %s: the node now has %v", source, after)
		}
	}
}

func TestARepeatedSwapLosesNoneOfEtcdsData(t *testing.T) {
	r := newRecoverer(t, fromBackup)
	put(t, r.Node, nodestate.EtcdMemberDir+"/db", "original")
	for _, restored := range []string{"first", "second"} {
		put(t, r.Node, restoreDir+"/data/member/db", restored)
		testutil.NoError(t, r.swapData())
	}
	aside := testutil.Files(t, r.Node.Path(r.journal.replacedEtcdDir()))
	if aside["/member/db"] != "original" || len(aside) != 2 || testutil.Files(t, r.Node.Path(nodestate.EtcdMemberDir))["/db"] != "second" {
		t.Errorf("set aside are %v", aside)
	}
	if !testutil.Must(journalFile(r.Node).Read()).EtcdReplaced {
		t.Error("a later run would restore again")
	}
}

func TestLostLeavesAreMadeAgainAroundTheSameCA(t *testing.T) {
	r, rendered := newRecoverer(t, fromSurvivor), t.TempDir()
	testutil.NoError(t, assetdir.Render(t.Context(), rendered, r.Cluster, time.Now()))
	testutil.NoError(t, errors.Join(install.CopyCredentials(r.Node, rendered),
		r.Node.ProvenKubeletsFile().Write(nodestate.ProvenKubelets{Revisions: []nodestate.Revision{r.kubelet}}),
		r.Node.ServersFile().Write(nodestate.Servers{Addresses: []string{"192.0.2.10", "192.0.2.11"}})))
	const caKey, leaf = nodestate.PKIDir + "/ca.key", nodestate.PKIDir + "/apiserver.crt"
	testutil.NoError(t, errors.Join(os.Remove(r.Node.Path(leaf)), os.Remove(r.Node.Path(nodestate.AdminKubeconfig))))
	before := testutil.Files(t, r.Node.Root)
	testutil.NoError(t, r.installFiles(t.Context(), nil))
	after := testutil.Files(t, r.Node.Root)
	if after[caKey] != before[caKey] || after[leaf] == "" || after[nodestate.AdminKubeconfig] == "" {
		t.Error("the CA has changed, or a lost file is not back")
	}
	if servers := r.Node.Servers(); !servers.Local || len(servers.Addresses) > 0 {
		t.Errorf("a cluster of one still lists %+v", servers)
	}
}
