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
	"github.com/bootlet/bootlet/pkg/internal/feature/backup"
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
	// leastBump is for a clock that has gone back. It is more writes than a cluster makes between two backups.
	leastBump = 1_000_000_000
)

// bump takes a restored revision past any that a client has seen. It follows the clock, so that
// restoring one backup twice, or an older after a newer, still moves forward. Package standdown orders recoveries by it.
func bump(revision int64, now time.Time) int64 {
	if byClock := now.UnixMilli()*standdown.RevisionsPerMillisecond - revision; byClock > 0 {
		return byClock
	}
	return leastBump
}

// replaceEtcd makes a snapshot a cluster of one, with the tools in etcd's own image.
func (r *run) replaceEtcd(ctx context.Context, step *ui.Step) (err error) {
	dir := r.Node.Path(restoreDir)
	defer func() {
		err = errors.Join(err, r.Runtime.EndJobs(context.WithoutCancel(ctx)), os.RemoveAll(dir))
	}()
	if err := errors.Join(os.RemoveAll(dir), fsutil.MkdirAll(filepath.Dir(dir), 0o700), fsutil.MkdirAll(dir, 0o700)); err != nil {
		return err
	}
	job, err := r.etcdJob()
	if err != nil {
		return err
	}
	snapshot, revision, checks := restoreDir+"/snapshot.db", r.contents.Revision, "--skip-hash-check=false"
	if r.journal.Etcd == fromBackup {
		step.Show("unpacking the snapshot")
		err = r.unpackSnapshot(ctx, r.Node.Path(snapshot))
	} else {
		snapshot, checks = restoreDir+"/survivor/member/snap/db", "--skip-hash-check=true"
		revision, err = r.replaySurvivor(ctx, step, job)
	}
	if err != nil {
		return err
	}
	step.Show("restoring the snapshot")
	cluster := etcd.InitialCluster(nil, r.Settings.Name, r.Cluster.AdvertiseAddress())
	_, peer, _ := strings.Cut(cluster, "=")
	job.Command = []string{
		"etcdutl", "snapshot", "restore", snapshot, checks, "--data-dir=" + restoreDir + "/data", "--name=" + r.Settings.Name,
		// With a token of its own, it is a stranger to each former member.
		"--initial-cluster=" + cluster, "--initial-advertise-peer-urls=" + peer, "--initial-cluster-token=" + r.journal.ID,
		fmt.Sprint("--bump-revision=", bump(revision, time.Now())), "--mark-compacted",
	}
	id, err := r.Runtime.StartJob(ctx, job)
	if err == nil {
		err = r.Runtime.AwaitJob(ctx, id)
	}
	if err != nil {
		return fmt.Errorf("etcdutl could not restore the snapshot: %w", err)
	}
	if err := standdown.Lift(ctx, r.Node); err != nil {
		return err
	}
	return r.swapData()
}

func (r *run) swapData() error {
	// etcdutl does not sync all that it writes.
	if err := fsutil.SyncFilesystem(r.Node.Path(restoreDir)); err != nil {
		return err
	}
	if r.Node.Has(nodestate.EtcdMemberDir) {
		aside := filepath.Join(r.journal.etcdAsideDir(), "member")
		if r.Node.Has(aside) { // an interrupted run has put the present one there
			aside += time.Now().UTC().Format("-20060102T150405.000Z")
		}
		if err := r.move(nodestate.EtcdMemberDir, aside); err != nil {
			return err
		}
	}
	if err := r.move(restoreDir+"/data/member", nodestate.EtcdMemberDir); err != nil {
		return err
	}
	r.journal.EtcdReplaced = true
	return r.writeJournal()
}

// etcdJob is the member's own container.
func (r *run) etcdJob() (cri.Job, error) {
	manifest, err := install.ExistingEtcdPod(r.Cluster)
	var pod corev1.Pod
	if err := errors.Join(err, yaml.Unmarshal(manifest, &pod)); err != nil {
		return cri.Job{}, err
	}
	container := pod.Spec.Containers[0]
	job := cri.Job{Image: container.Image, LogDir: restoreDir, SystemdCgroups: r.Facts.CgroupDriver == "systemd"}
	for _, arg := range container.Command {
		job.Command = append(job.Command, cmdline.Expand(arg, nil))
	}
	for _, mount := range container.VolumeMounts {
		volume := pod.Spec.Volumes[slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]
		job.Mounts = append(job.Mounts, &runtimeapi.Mount{HostPath: volume.HostPath.Path, ContainerPath: mount.MountPath, Readonly: mount.ReadOnly})
	}
	return job, nil
}

func (r *run) unpackSnapshot(ctx context.Context, path string) error {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	contents, err := backup.Read(ctx, r.Backup, r.Keys, file)
	if err == nil && contents.Digest != r.contents.Digest {
		err = hint.Errorf("%s has been replaced since it was checked", r.Backup).Fix("run the command again")
	}
	return errors.Join(err, file.Close())
}

// replaySurvivor runs etcd alone on a copy of the member's data: after a power cut, its last writes are only in its log.
func (r *run) replaySurvivor(ctx context.Context, step *ui.Step, job cri.Job) (revision int64, err error) {
	source := filepath.Join(r.journal.etcdAsideDir(), "member")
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
	replay := wait.Options{Interval: poll, Timeout: r.Timeout, Note: step.Note}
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

// awaitEtcd tells etcd's members where this one is, and returns once they have a quorum.
func (r *run) awaitEtcd(ctx context.Context, step *ui.Step) error {
	known := r.Node.Servers().Addresses
	others := slices.DeleteFunc(known, func(address string) bool { return slices.Contains(r.before.Addresses, address) })
	client, err := etcd.Dial(r.Node, append([]string{"127.0.0.1"}, others...)...)
	if err != nil {
		return err
	}
	return wait.Until(ctx, "etcd", poll, step.Note, func(ctx context.Context) error {
		err := client.MovePeer(ctx, r.Settings.Name, r.Cluster.AdvertiseAddress())
		if etcd.NoLeader(err) {
			return errNoQuorum
		}
		return err
	})
}
