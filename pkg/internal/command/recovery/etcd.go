package recovery

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"
	"sigs.k8s.io/yaml"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/feature/install"
	"github.com/bootlet/bootlet/pkg/internal/feature/standdown"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
	"github.com/bootlet/bootlet/pkg/internal/system/etcd"
	"github.com/bootlet/bootlet/pkg/internal/util/cmdline"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	// restoreDir is on etcd's own disk, and inside its container's view.
	restoreDir = nodestate.EtcdDataDir + "/restoring"
	// minRevisionBump is used if the clock has gone back. It is more writes than a cluster makes between two backups.
	minRevisionBump = 1_000_000_000
)

// revisionBump returns how much to add to a restored etcd revision to pass any that a client has seen. It follows the clock, so that
// restoring one backup twice, or an older after a newer, still moves forward. Package standdown orders recoveries by it.
func revisionBump(revision int64, now time.Time) int64 {
	if byClock := now.UnixMilli()*standdown.RevisionsPerMillisecond - revision; byClock > 0 {
		return byClock
	}
	return minRevisionBump
}

// replaceEtcd restores the backup's snapshot, or this member's data, as an etcd cluster of one. It runs etcdutl from etcd's own image.
func (r *recoverer) replaceEtcd(ctx context.Context, step *ui.Step) (err error) {
	dir := r.Node.Path(restoreDir)
	defer func() {
		err = errors.Join(err, r.Runtime.RemoveJobs(context.WithoutCancel(ctx)), os.RemoveAll(dir))
	}()
	if err := errors.Join(os.RemoveAll(dir), fsutil.MkdirAll(filepath.Dir(dir), 0o700), fsutil.MkdirAll(dir, 0o700)); err != nil {
		return err
	}
	job, err := r.etcdJob()
	if err != nil {
		return err
	}
	snapshot, checks := restoreDir+"/snapshot.db", "--skip-hash-check=false"
	revision := r.contents.Revision
	if r.journal.Etcd == fromBackup {
		step.SetActivity("unpacking the snapshot")
		err = r.unpackSnapshot(ctx, r.Node.Path(snapshot))
	} else {
		snapshot, checks = restoreDir+"/survivor/member/snap/db", "--skip-hash-check=true"
		revision, err = r.replaySurvivor(ctx, step, job)
	}
	if err != nil {
		return err
	}
	step.SetActivity("restoring the snapshot")
	cluster := etcd.InitialCluster(nil, r.Settings.Name, r.Cluster.AdvertiseAddress())
	_, peer, _ := strings.Cut(cluster, "=")
	job.Command = []string{
		"etcdutl", "snapshot", "restore", snapshot, checks, "--data-dir=" + restoreDir + "/data", "--name=" + r.Settings.Name,
		// A new token gives it a new cluster ID, so that no former member can connect to it.
		"--initial-cluster=" + cluster, "--initial-advertise-peer-urls=" + peer, "--initial-cluster-token=" + r.journal.ID,
		fmt.Sprint("--bump-revision=", revisionBump(revision, time.Now())), "--mark-compacted",
	}
	id, err := r.Runtime.StartJob(ctx, job)
	if err == nil {
		err = r.Runtime.WaitForJob(ctx, id)
	}
	if err != nil {
		return fmt.Errorf("etcdutl could not restore the snapshot: %w", err)
	}
	if err := standdown.ReenableKubelet(ctx, r.Node); err != nil {
		return err
	}
	return r.swapData()
}

// swapData moves etcd's data aside, puts the restored data in its place, and records that in the journal.
func (r *recoverer) swapData() error {
	// etcdutl does not sync all that it writes.
	if err := fsutil.SyncFilesystem(r.Node.Path(restoreDir)); err != nil {
		return err
	}
	if r.Node.Has(nodestate.EtcdMemberDir) {
		aside := filepath.Join(r.journal.replacedEtcdDir(), "member")
		if r.Node.Has(aside) { // an interrupted run has put the present one there
			aside += time.Now().UTC().Format("-20060102T150405.000Z")
		}
		if err := r.renameDurably(nodestate.EtcdMemberDir, aside); err != nil {
			return err
		}
	}
	if err := r.renameDurably(restoreDir+"/data/member", nodestate.EtcdMemberDir); err != nil {
		return err
	}
	r.journal.EtcdReplaced = true
	return r.writeJournal()
}

// etcdJob returns a job with the image, command and mounts of this node's etcd pod.
func (r *recoverer) etcdJob() (cri.Job, error) {
	manifest, err := install.ExistingEtcdPod(r.Cluster)
	var pod corev1.Pod
	if err := errors.Join(err, yaml.Unmarshal(manifest, &pod)); err != nil {
		return cri.Job{}, err
	}
	container := pod.Spec.Containers[0]
	job := cri.Job{Image: container.Image, LogDir: restoreDir, SystemdCgroups: r.HostInfo.CgroupDriver == "systemd"}
	for _, arg := range container.Command {
		job.Command = append(job.Command, cmdline.Expand(arg, nil))
	}
	for _, mount := range container.VolumeMounts {
		volume := pod.Spec.Volumes[slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]
		hostPath := volume.HostPath.Path
		job.Mounts = append(job.Mounts, &runtimeapi.Mount{HostPath: hostPath, ContainerPath: mount.MountPath, Readonly: mount.ReadOnly})
	}
	return job, nil
}

// unpackSnapshot writes the backup's snapshot to path. It fails if the backup has changed since it was checked.
func (r *recoverer) unpackSnapshot(ctx context.Context, path string) error {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	contents, err := r.Buckets.Read(ctx, r.Backup, r.Keys, file)
	if err == nil && contents.Digest != r.contents.Digest {
		err = hint.Errorf("%s has been replaced since it was checked", r.Backup).Fix("run the command again")
	}
	return errors.Join(err, file.Close())
}

// replaySurvivor runs etcd alone on a copy of the member's data, and returns its revision.
// After a power cut, the last writes are only in the write-ahead log.
func (r *recoverer) replaySurvivor(ctx context.Context, step *ui.Step, job cri.Job) (revision int64, err error) {
	source := filepath.Join(r.journal.replacedEtcdDir(), "member")
	if !r.Node.Has(source) {
		source = nodestate.EtcdMemberDir
	}
	if err := copyTree(r.Node.Path(source), r.Node.Path(restoreDir, "survivor/member")); err != nil {
		return 0, err
	}
	job.Command = append(job.Command, "--force-new-cluster", "--data-dir="+restoreDir+"/survivor",
		"--listen-client-urls=https://127.0.0.1:2379", "--listen-peer-urls=https://127.0.0.1:2380")
	id, err := r.Runtime.StartJob(ctx, job)
	if err != nil {
		return 0, err
	}
	client, err := etcd.Dial(r.Node, "127.0.0.1")
	if err != nil {
		return 0, err
	}
	replay := wait.Options{Interval: poll, Timeout: r.Timeout, OnRetry: step.SetWaitReason}
	err = replay.Until(ctx, "etcd to replay its log", func(ctx context.Context) (err error) {
		if ended, err := r.Runtime.JobEnded(ctx, id); ended {
			cause := errors.Join(errors.New("etcd cannot read this member's data"), err)
			return wait.Permanent(hint.Wrap(cause).Fix("try another survivor, or give a backup with --backup"))
		}
		revision, err = client.Revision(ctx)
		return err
	})
	if err != nil {
		return 0, err
	}
	return revision, r.Runtime.StopJob(ctx, id)
}

// waitForEtcd updates this member's peer address in etcd, and retries until etcd has a quorum to accept that.
func (r *recoverer) waitForEtcd(ctx context.Context, step *ui.Step) error {
	known := r.Node.Servers().Addresses
	others := slices.DeleteFunc(known, func(address string) bool { return slices.Contains(r.oldSettings.Addresses, address) })
	client, err := etcd.Dial(r.Node, append([]string{"127.0.0.1"}, others...)...)
	if err != nil {
		return err
	}
	return wait.Until(ctx, "etcd", poll, step.SetWaitReason, func(ctx context.Context) error {
		err := client.MovePeer(ctx, r.Settings.Name, r.Cluster.AdvertiseAddress())
		if etcd.IsNoLeader(err) {
			return errNoQuorum
		}
		return err
	})
}
