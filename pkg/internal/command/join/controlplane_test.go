package join

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/feature/assetdir"
	"github.com/bootlet/bootlet/pkg/internal/feature/install"
	"github.com/bootlet/bootlet/pkg/internal/feature/token"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
	"github.com/bootlet/bootlet/pkg/internal/system/etcd"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

const ownAddress = "192.0.2.11"

// testJoiner is the worker cp-2, which has just installed the control plane's keys.
type testJoiner struct {
	*joiner
	etcd  *fakeEtcd
	admin *fake.Clientset
}

func newJoiner(t *testing.T) testJoiner {
	cluster := config.Cluster{Node: config.Node{Name: "cp-2", Addresses: []string{ownAddress}}}
	cluster.Default(config.Host{})
	rendered := t.TempDir()
	testutil.NoError(t, assetdir.Render(t.Context(), rendered, cluster, time.Now()))
	r := &joiner{
		Host: install.Host{
			Node: nodestate.Node{Root: t.TempDir()}, Cluster: cluster, Settings: nodestate.Settings{Name: "cp-2"},
			Runtime: &cri.Client{Runtime: emptyRuntime{}},
		},
		setup: nodestate.SetupState{Phase: nodestate.Finished, Joined: true, Cluster: nodestate.WorkerPart(cluster)},
		keys:  testutil.Must(token.ReadKeys(os.DirFS(filepath.Join(rendered, assetdir.TLSDir)), cluster)).Files,
	}
	testutil.NoError(t, errors.Join(r.Node.SetupFile().Write(r.setup), r.installKeys(t.Context())))
	return testJoiner{
		joiner: r, etcd: &fakeEtcd{members: []etcd.Member{memberAt(1, "cp-1", "192.0.2.10")}},
		admin: fake.NewSimpleClientset(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "cp-2"}}),
	}
}

func (j testJoiner) join(ctx context.Context) error {
	return inStep(ctx, func(ctx context.Context, step *ui.Step) error {
		return j.becomeControlPlane(ctx, step, j.admin, &etcdMembership{Host: j.Host, client: j.etcd, exits: cri.Exits{}})
	})
}

func (j testJoiner) hasKeys() bool { return j.Node.Has(nodestate.PKIDir, "ca.key") }

func (j testJoiner) hasRole(t *testing.T) bool {
	return names.IsControlPlane(testutil.Must(j.admin.CoreV1().Nodes().Get(t.Context(), "cp-2", metav1.GetOptions{})).Labels)
}

func (j testJoiner) writeEtcdData(t *testing.T) {
	testutil.NoError(t, fsutil.WriteFile(j.Node.Path(nodestate.EtcdMemberDir, "snap/db"), []byte("data"), 0o600))
}

// expectWorker fails the test if the node has anything of the control plane's.
func (j testJoiner) expectWorker(t *testing.T) {
	t.Helper()
	for path := range testutil.Files(t, j.Node.Root) {
		if path != nodestate.CAFile && filepath.Base(path) != j.Node.SetupFile().Name {
			t.Errorf("%s is left", path)
		}
	}
	if j.hasRole(t) || !j.Node.Has(nodestate.CAFile) {
		t.Error("the node has the role, or has lost the CA's certificate")
	}
}

func TestAnInterruptedJoinLeavesAWorker(t *testing.T) {
	j := newJoiner(t)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	j.etcd.promoting = interrupt
	testutil.ErrorContains(t, j.join(ctx), "the node stays a worker, with no etcd member")
	j.expectWorker(t)
	if len(j.etcd.members) != 1 {
		t.Errorf("etcd has %v", j.etcd.members)
	}
}

func TestAControlPlaneThatNeverComesUpLosesItsVoteAndRole(t *testing.T) {
	j := newJoiner(t)
	j.etcd.members = append(j.etcd.members, memberAt(2, "cp-2", ownAddress))
	j.writeEtcdData(t)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	testutil.ErrorContains(t, j.join(ended), "the node stays a worker, with no etcd member")
	j.expectWorker(t)
	if len(j.etcd.members) != 1 {
		t.Errorf("etcd has %v", j.etcd.members)
	}
}

func TestTheKeysStayWhileTheMemberCannotBeRemoved(t *testing.T) {
	j := newJoiner(t)
	synctest.Test(t, func(t *testing.T) {
		ctx, interrupt := context.WithCancel(t.Context())
		defer interrupt()
		j.etcd.promoting = func() {
			j.etcd.down = true
			interrupt()
		}
		testutil.ErrorContains(t, j.join(ctx), "could not be undone")
	})
	if !j.hasKeys() || !j.Node.Has(nodestate.EtcdManifest) || !install.HasJoinKeys(j.Node, "cp-2") {
		t.Error("the learner has lost its keys or its pod, or the agent would not find them")
	}
}

func TestAnotherHostsVoterAtThisAddressStays(t *testing.T) {
	j := newJoiner(t)
	j.etcd.members = append(j.etcd.members, memberAt(2, "former", ownAddress))
	testutil.ErrorContains(t, j.join(t.Context()), "etcd already has the member former")
	j.expectWorker(t)
	if len(j.etcd.members) != 2 {
		t.Errorf("etcd has %v", j.etcd.members)
	}
}

func TestAFailedSecondJoinTakesNoControlPlaneNodeApart(t *testing.T) {
	j := newJoiner(t)
	j.setup.ControlPlane = true
	j.etcd.members = append(j.etcd.members, memberAt(2, "cp-2", ownAddress))
	j.writeEtcdData(t)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if err := j.join(ended); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	if len(j.etcd.members) != 2 || !j.hasKeys() || !j.hasRole(t) || !j.Node.Has(nodestate.EtcdMemberDir) {
		t.Errorf("the node has lost its member, keys, role or data; etcd has %v", j.etcd.members)
	}
}
