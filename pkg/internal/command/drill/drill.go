// Package drill proves a backup by starting it: an etcd and an API server of their own, on loopback and with throwaway certificates.
// No controller, scheduler or kubelet uses them, so nothing of the backed-up cluster runs.
package drill

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
	"github.com/bootlet/bootlet/pkg/internal/feature/backup"
	"github.com/bootlet/bootlet/pkg/internal/feature/health"
	"github.com/bootlet/bootlet/pkg/internal/feature/install"
	"github.com/bootlet/bootlet/pkg/internal/feature/preflight"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
	"github.com/bootlet/bootlet/pkg/internal/system/etcd"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	poll = 200 * time.Millisecond
	// cleanupTimeout bounds the removal of the containers, which also follows an interrupt.
	cleanupTimeout = 2 * time.Minute
)

// Options say which backup to start.
type Options struct {
	Backup  string
	Buckets backup.Buckets
	Keys    backup.Keys
	// Timeout bounds each wait for a container.
	Timeout  time.Duration
	Reporter *ui.Reporter
}

// drill is one run. Each step fills in what the later ones need.
type drill struct {
	Options
	node       nodestate.Node
	containers containers
	contents   backup.Contents
	ports      ports
	result     Result
}

// Run restores a backup beside whatever runs on this host, reads it through an API server, and removes all that it has made.
func Run(ctx context.Context, node nodestate.Node, options Options) (result Result, err error) {
	d := &drill{Options: options, node: node}
	if d.containers, err = connect(ctx, node); err != nil {
		return result, err
	}
	defer d.containers.runtime.Close()
	unlock, err := backup.LockDrill(node)
	if err != nil {
		return result, err
	}
	defer unlock()
	err = d.Reporter.Run(ctx,
		ui.Do("Verify and unpack the backup", d.unpack),
		ui.Do("Restore its snapshot, and start etcd", d.startEtcd),
		ui.Do("Start an API server", d.startAPIServer),
		ui.Do("Read every Secret", d.readSecrets))
	cleaning, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	return d.result, errors.Join(err, d.Reporter.Run(cleaning, ui.Do("Remove the containers and the data", d.remove)))
}

// connect finds the host's container runtime, and the directory of static pods if a kubelet runs.
func connect(ctx context.Context, node nodestate.Node) (c containers, err error) {
	settings, _ := node.Settings() // the host need not be a node
	host := preflight.KubeletFacts(ctx, node, config.Cluster{Node: config.Node{RuntimeSocket: settings.RuntimeSocket}})
	if host.RuntimeSocket == "" || host.RuntimeMissing {
		return c, hint.Errorf("no container runtime answers on this host").Fix("start containerd, or run this on a node")
	}
	c.systemdCgroups = host.CgroupDriver == "systemd"
	if nodestate.CheckKubelet(ctx) == nil {
		c.staticPodDir = cmp.Or(health.StaticPodDir(settings), nodestate.StaticPodDir)
	}
	c.runtime, err = cri.Dial(host.RuntimeSocket)
	return c, err
}

func (d *drill) path(names ...string) string {
	return d.node.Path(nodestate.DrillDir, filepath.Join(names...))
}

func (d *drill) remove(ctx context.Context, _ *ui.Step) error {
	return backup.RemoveDrill(ctx, d.node, d.containers.runtime, d.containers.staticPodDir)
}

// unpack writes the backup's snapshot and files, and the drill's own certificates, and pulls the images.
func (d *drill) unpack(ctx context.Context, step *ui.Step) (err error) {
	if err := d.remove(ctx, step); err != nil { // an earlier drill may have been killed
		return err
	}
	if err := d.containers.checkRoom(ctx, d.node); err != nil {
		return err
	}
	if d.Backup, err = d.Buckets.Choose(ctx, d.Backup); err != nil {
		return err
	}
	snapshot, err := os.OpenFile(d.path(snapshotFile), os.O_CREATE|os.O_WRONLY|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	d.contents, err = d.Buckets.Read(ctx, d.Backup, d.Keys, backup.WhileRoomFor(d.node, snapshot, copiesOfSnapshot))
	if err := errors.Join(err, snapshot.Close()); err != nil {
		return err
	}
	d.result.Summary = d.contents.Summary(d.Backup)
	for name, content := range d.contents.Files {
		err = errors.Join(err, fsutil.WriteFile(d.path(filesDir, name), content, 0o600))
	}
	if err := errors.Join(err, writeCertificates(d.path(keysDir))); err != nil {
		return err
	}
	if d.ports, err = freePorts(ctx); err != nil {
		return err
	}
	images := []string{manifest.EtcdImage(d.contents.Cluster), apiServerOf(d.contents).Image}
	if !d.node.Has(nodestate.StateDir) {
		// A pull keeps a marker there. Directories that are not empty stay.
		defer func() {
			_, _ = os.Remove(d.node.Path(nodestate.DownloadDir)), os.Remove(d.node.Path(nodestate.StateDir))
		}()
	}
	return install.Host{Node: d.node, Runtime: d.containers.runtime}.PullImages(ctx, step, images)
}

// startEtcd restores the snapshot, starts etcd on it, and counts the objects before an API server adds any.
func (d *drill) startEtcd(ctx context.Context, step *ui.Step) error {
	ctx, cancel := context.WithTimeout(ctx, d.Timeout)
	defer cancel()
	id, err := d.containers.start(ctx, "restore", d.restoreJob())
	if err == nil {
		err = d.containers.runtime.WaitForJob(ctx, id)
	}
	if err != nil {
		return fmt.Errorf("etcdutl could not restore the snapshot: %w", err)
	}
	client, clientErr := etcd.DialURLs([]string{loopbackURL(d.ports.etcd)}, d.path(keysDir))
	if err := errors.Join(clientErr, os.Remove(d.path(snapshotFile))); err != nil {
		return err
	}
	return d.serve(ctx, step, "etcd", d.etcdJob(), func(ctx context.Context) (err error) {
		d.result.Objects, err = countObjects(ctx, client, d.contents.Cluster.EtcdPrefix())
		return err
	})
}

// serve starts a server, and waits until ready succeeds. It fails at once if the server exits.
func (d *drill) serve(ctx context.Context, step *ui.Step, name string, job cri.Job, ready func(context.Context) error) error {
	id, err := d.containers.start(ctx, name, job)
	if err != nil {
		return err
	}
	return wait.Until(ctx, name, poll, step.SetWaitReason, func(ctx context.Context) error {
		if ended, err := d.containers.runtime.JobEnded(ctx, id); ended {
			return wait.Permanent(errors.Join(fmt.Errorf("%s does not run on this backup", name), err))
		}
		return ready(ctx)
	})
}
