package join

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/command/pivot"
	"github.com/bootlet/bootlet/pkg/internal/feature/assetdir"
	"github.com/bootlet/bootlet/pkg/internal/feature/install"
	"github.com/bootlet/bootlet/pkg/internal/feature/status"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// undoTimeout bounds the undoing of a failed join, which goes on after an interrupt.
const undoTimeout = time.Minute

// joinControlPlane takes a node that works as a worker, and leaves it one, without the control plane's keys, if anything fails.
func (r *run) joinControlPlane(ctx context.Context, step *ui.Step) error {
	// If this fails before it can ask etcd, the agent removes the keys: an earlier run's member may need them.
	if err := r.installKeys(); err != nil {
		return err
	}
	admin, err := kube.AdminClient(r.Node, kube.ViaProxy, requestTimeout)
	if err != nil {
		return err
	}
	if r.Cluster.Etcd.External != nil {
		return r.takeRole(ctx, step, admin, nil)
	}
	client, err := r.DialEtcd()
	if err != nil {
		return err
	}
	return r.takeRole(ctx, step, admin, &membership{Host: r.Host, client: client, exits: pivot.Exits{}})
}

// takeRole adds the node's etcd member, unless that is nil, and its label. It undoes both if the control plane does not come up.
func (r *run) takeRole(ctx context.Context, step *ui.Step, admin kubernetes.Interface, member *membership) (err error) {
	defer func() {
		// A node that has served before is not taken apart because this run could not see it serve.
		if err != nil && (r.setup.Role() == nodestate.Worker || member != nil && member.added) {
			err = errors.Join(err, r.undo(context.WithoutCancel(ctx), step, admin, member))
		}
	}()
	if member != nil {
		if err := member.join(ctx, step); err != nil {
			return err
		}
	}
	err = wait.Until(ctx, "the node's role", retry, step.Note, func(ctx context.Context) error { return r.LabelControlPlane(ctx, admin) })
	if err != nil {
		return err
	}
	if err := wait.Until(ctx, "the control plane's pods to be proven and checkpointed", 4*poll, step.Note, r.controlPlaneProven); err != nil {
		return err
	}
	r.setup.Cluster, r.setup.ControlPlane = r.Cluster, true
	return nil
}

// installKeys renders an asset directory around the cluster's authorities, so this node's own keys are made here.
func (r *run) installKeys() error {
	if r.keys == nil {
		return nil
	}
	dir := r.Node.Path(install.JoinDir)
	keys := filepath.Join(dir, assetdir.TLSDir)
	if err := fsutil.MkdirAll(keys, 0o700); err != nil {
		return err
	}
	for path, content := range r.keys {
		if err := fsutil.WriteFile(filepath.Join(keys, path), content, 0o600); err != nil {
			return err
		}
	}
	if etcd := r.Cluster.Etcd.External; etcd != nil {
		etcd.CAFile, etcd.CertFile, etcd.KeyFile = assetdir.ExternalEtcdFiles(dir)
	}
	if err := assetdir.Rebuild(dir, r.Cluster, time.Now()); err != nil {
		return err
	}
	return install.ControlPlaneKeys(r.Node, dir)
}

func (r *run) controlPlaneProven(context.Context) error {
	local, err := report.File(r.Node).Read()
	if err != nil {
		return err
	}
	if problems := status.ControlPlaneProblems(local.Node); len(problems) > 0 {
		return pivot.Problems(problems)
	}
	if !r.Node.Servers().Local {
		return errors.New("the controller has not yet listed this node among the API servers")
	}
	return nil
}

func (r *run) undo(ctx context.Context, step *ui.Step, admin kubernetes.Interface, member *membership) error {
	ctx, cancel := context.WithTimeout(ctx, undoTimeout)
	defer cancel()
	var err error
	if member != nil {
		err = wait.Until(ctx, "the etcd member to go", retry, step.Note, func(ctx context.Context) error { return member.leave(ctx, step) })
	}
	if err == nil {
		err = wait.Until(ctx, "the node's role to go", retry, step.Note, func(ctx context.Context) error {
			patch := fmt.Appendf(nil, `{"metadata":{"labels":{%q:null}}}`, names.ControlPlaneLabel)
			_, err := admin.CoreV1().Nodes().Patch(ctx, r.Settings.Name, types.MergePatchType, patch, metav1.PatchOptions{})
			return err
		})
	}
	if err != nil {
		return hint.Errorf("the join could not be undone, so this host still has the cluster's keys: %w", err).
			Fix("run it again, or 'bootlet node remove %s' on a control-plane node", r.Settings.Name)
	}
	const again = "fix the cause, then run the same command again"
	if r.setup.Role() != nodestate.Worker {
		return hint.Errorf("the node has no etcd member and no role, and keeps the cluster's keys, which it had before").Fix(again)
	}
	if err := install.RevertToWorker(r.Node); err != nil {
		return hint.Errorf("the node stays a worker, but the cluster's keys could not be removed from it: %w", err).Fix(again)
	}
	return hint.Errorf("the node stays a worker, with no etcd member and none of the control plane's keys").Fix(again)
}
