package join

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"k8s.io/client-go/kubernetes"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/command/pivot"
	"github.com/bootlet/bootlet/pkg/internal/feature/assetdir"
	"github.com/bootlet/bootlet/pkg/internal/feature/install"
	"github.com/bootlet/bootlet/pkg/internal/feature/status"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// undoTimeout bounds the undoing of a failed join, which continues after an interrupt.
const undoTimeout = time.Minute

// joinControlPlane makes this working node a control-plane node. If that fails, it stays a worker, without the control plane's keys.
func (j *joiner) joinControlPlane(ctx context.Context, step *ui.Step) error {
	// If this fails before it can ask etcd, the agent removes the keys: an earlier run's member may need them.
	if err := j.installKeys(ctx); err != nil {
		return err
	}
	admin, err := kube.AdminClient(j.Node, kube.ViaProxy, requestTimeout)
	if err != nil {
		return err
	}
	if j.Cluster.Etcd.External != nil {
		return j.becomeControlPlane(ctx, step, admin, nil)
	}
	client, err := j.DialEtcd()
	if err != nil {
		return err
	}
	return j.becomeControlPlane(ctx, step, admin, &etcdMembership{Host: j.Host, client: client, exits: cri.Exits{}})
}

// becomeControlPlane adds the node's etcd member, unless member is nil, and its role label, and waits for the control plane's pods.
// It undoes both if they do not come up.
func (j *joiner) becomeControlPlane(ctx context.Context, step *ui.Step, admin kubernetes.Interface, member *etcdMembership) (err error) {
	defer func() {
		// A node that was a control-plane node before this run keeps its role, unless this run added its member.
		if err != nil && (j.setup.Role() == nodestate.Worker || member != nil && member.added) {
			err = errors.Join(err, j.undoControlPlaneJoin(context.WithoutCancel(ctx), step, admin, member))
		}
	}()
	if member != nil {
		if err := member.join(ctx, step); err != nil {
			return err
		}
	}
	err = wait.Until(ctx, "the node's role", slowPoll, step.SetWaitReason, func(ctx context.Context) error {
		return j.LabelControlPlane(ctx, admin)
	})
	if err != nil {
		return err
	}
	err = wait.Until(ctx, "the control plane's pods to be proven and checkpointed", 4*poll, step.SetWaitReason, j.checkControlPlaneProven)
	if err != nil {
		return err
	}
	j.setup.Cluster = j.Cluster
	j.setup.ControlPlane = true
	return nil
}

// installKeys installs the control plane's keys.
// It renders an asset directory from the cluster's CAs, so this node's own keys are made here.
func (j *joiner) installKeys(ctx context.Context) error {
	if j.keys == nil {
		return nil
	}
	dir := j.Node.Path(install.JoinDir)
	keys := filepath.Join(dir, assetdir.TLSDir)
	if err := fsutil.MkdirAll(keys, 0o700); err != nil {
		return err
	}
	for path, content := range j.keys {
		if err := fsutil.WriteFile(filepath.Join(keys, path), content, 0o600); err != nil {
			return err
		}
	}
	if etcd := j.Cluster.Etcd.External; etcd != nil {
		etcd.CAFile, etcd.CertFile, etcd.KeyFile = assetdir.ExternalEtcdFiles(dir)
	}
	if err := assetdir.Rebuild(ctx, dir, j.Cluster, time.Now()); err != nil {
		return err
	}
	return install.CopyControlPlaneKeys(j.Node, dir)
}

// checkControlPlaneProven fails until this node's control-plane pods are proven and it is listed among the API servers.
func (j *joiner) checkControlPlaneProven(context.Context) error {
	local, err := report.File(j.Node).Read()
	if err != nil {
		return err
	}
	if problems := status.ControlPlaneProblems(local.Node); len(problems) > 0 {
		return pivot.JoinProblems(problems)
	}
	if !j.Node.Servers().Local {
		return errors.New("the controller has not yet listed this node among the API servers")
	}
	return nil
}

// undoControlPlaneJoin removes the node's etcd member, its role label and a worker's keys.
// It always returns an error, which says what is left.
func (j *joiner) undoControlPlaneJoin(ctx context.Context, step *ui.Step, admin kubernetes.Interface, member *etcdMembership) error {
	ctx, cancel := context.WithTimeout(ctx, undoTimeout)
	defer cancel()
	var err error
	if member != nil {
		err = wait.Until(ctx, "the etcd member to go", slowPoll, step.SetWaitReason, func(ctx context.Context) error {
			return member.leave(ctx, step)
		})
	}
	if err == nil {
		err = wait.Until(ctx, "the node's role to go", slowPoll, step.SetWaitReason, func(ctx context.Context) error {
			return kube.UnlabelNode(ctx, admin, j.Settings.Name, names.ControlPlaneLabel)
		})
	}
	if err != nil {
		return hint.Errorf("the join could not be undone, so this host still has the cluster's keys: %w", err).
			Fix("run it again, or 'bootlet node remove %s' on a control-plane node", j.Settings.Name)
	}
	const again = "fix the cause, then run the same command again"
	if j.setup.Role() != nodestate.Worker {
		return hint.Errorf("the node has no etcd member and no role, and keeps the cluster's keys, which it had before").Fix(again)
	}
	if err := install.RevertToWorker(j.Node); err != nil {
		return hint.Errorf("the node stays a worker, but the cluster's keys could not be removed from it: %w", err).Fix(again)
	}
	return hint.Errorf("the node stays a worker, with no etcd member and none of the control plane's keys").Fix(again)
}
