package agent

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/feature/install"
	"github.com/bootlet/bootlet/pkg/internal/system/etcd"
	"github.com/bootlet/bootlet/pkg/internal/system/host"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

// joinKeysTimeout bounds how long the agent keeps commands from the host's lock.
const joinKeysTimeout = host.ShortLockWait - time.Second

var errJoinUnfinished = errors.New("'bootlet join --control-plane' has not finished here, and the node has the role or a vote in etcd: " +
	"run that again, or 'bootlet node remove' on a control-plane node")

// removeJoinKeysJob returns the job that calls removeJoinKeys. It logs only once that a person must finish the join.
func (a *agent) removeJoinKeysJob() func(context.Context) error {
	warned := false
	return func(ctx context.Context) error {
		err := a.removeJoinKeys(ctx)
		if !errors.Is(err, errJoinUnfinished) {
			return err
		}
		if !warned {
			a.log.Warn("the control plane's keys stay on this node", "reason", err)
		}
		warned = true
		return nil
	}
}

// removeJoinKeys takes the control plane's keys off a worker whose join of the control plane was killed, or could not be undone.
// They stay while the node has the role or a vote in etcd, which need them, and while either is unknown.
func (a *agent) removeJoinKeys(ctx context.Context) error {
	if !a.isWorkerWithJoinKeys() {
		return nil
	}
	unlock, err := host.Lock(ctx, a.node, 0)
	if errors.Is(err, host.ErrLocked) {
		return nil // the join may still be running
	} else if err != nil {
		return err
	}
	defer unlock()
	if !a.isWorkerWithJoinKeys() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, joinKeysTimeout)
	defer cancel()
	client, err := a.api.client()
	if err != nil {
		return err
	}
	own, err := client.CoreV1().Nodes().Get(ctx, a.settings.Name, metav1.GetOptions{})
	if err == nil && names.IsControlPlane(own.Labels) {
		return errJoinUnfinished
	} else if kube.IgnoreNotFound(err) != nil {
		return err
	}
	if err := a.removeEtcdLearner(ctx); err != nil {
		return err
	}
	if err := install.RevertToWorker(a.node); err != nil {
		return err
	}
	a.log.Info("removed the keys that an unfinished join of the control plane had left")
	return nil
}

// isWorkerWithJoinKeys reports whether this node is a worker that holds keys from a join of the control plane.
func (a *agent) isWorkerWithJoinKeys() bool {
	setup, err := a.node.Setup()
	// An unfinished recovery installs the same keys, and makes the host a control-plane node.
	recovering := slices.ContainsFunc(a.node.StateDirs().Sub(nodestate.RecoveryJournal), fsutil.Exists)
	return err == nil && setup.Role() == nodestate.Worker && !recovering && install.HasJoinKeys(a.node, a.settings.Name)
}

// removeEtcdLearner removes the etcd member that the join has started. It fails if the member has a vote.
func (a *agent) removeEtcdLearner(ctx context.Context) error {
	manifest, err := os.ReadFile(a.node.Path(nodestate.EtcdManifest))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	client, err := a.installHost().DialEtcd()
	if err != nil {
		return err
	}
	members, err := client.Members(ctx)
	if err != nil {
		return err
	}
	learner, isCopy, err := inspectJoinedEtcd(members, a.settings.Addresses[0], manifest)
	if err != nil || !isCopy {
		return err
	}
	return a.installHost().LeaveEtcd(ctx, client, learner, func(warning string) { a.log.Warn(warning) })
}

// inspectJoinedEtcd fails if the node at address has a vote, and otherwise returns the ID of its learner, or 0.
// isCopy says that the manifest names another of the members as a peer, so that its data is a copy of theirs.
func inspectJoinedEtcd(members []etcd.Member, address string, manifest []byte) (learner uint64, isCopy bool, err error) {
	own := etcd.MemberAt(members, address)
	if own.ID != 0 && !own.Learner {
		return 0, false, errJoinUnfinished
	}
	return own.ID, slices.ContainsFunc(members, func(m etcd.Member) bool {
		return !m.HasAddress(address) && m.Name != "" && bytes.Contains(manifest, []byte(m.Name+"=https://"))
	}), nil
}
