package backup

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"runtime/debug"
	"time"

	"k8s.io/client-go/kubernetes"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/system/etcd"
	"github.com/bootlet/bootlet/pkg/internal/system/host"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// etcdReader is the part of etcd that a backup reads.
type etcdReader interface {
	Values(ctx context.Context, prefix string) (map[string][]byte, error)
	Snapshot(ctx context.Context) (etcd.Snapshot, error)
}

// source is the node that is backed up, with its clients.
type source struct {
	cluster config.Cluster
	node    nodestate.Node
	etcd    etcdReader
	api     func() (kubernetes.Interface, error)
	dirs    nodeDirs
	// scheduled is true for an automatic backup, and false for one that a person or an Operation has requested.
	scheduled bool
}

// sourceOf returns a source that has no cluster and no clients yet.
func sourceOf(node nodestate.Node) source { return source{node: node, dirs: defaultNodeDirs(node)} }

// Save backs this control-plane node up to path, encrypted if there are recipients. It needs root and a running
// etcd member, but no quorum and no API. After an error, path is as it was.
func Save(ctx context.Context, node nodestate.Node, path string, recipients []string) (Summary, error) {
	return sourceOf(node).connectAndSave(ctx, path, recipients)
}

// SaveScheduled is Save for an automatic backup. It also refuses an empty cluster, and a disk that is past an eviction threshold.
func SaveScheduled(ctx context.Context, node nodestate.Node, path string, recipients []string) (Summary, error) {
	s := sourceOf(node)
	s.scheduled = true
	return s.connectAndSave(ctx, path, recipients)
}

func (s source) connectAndSave(ctx context.Context, path string, recipients []string) (Summary, error) {
	s, err := s.connect()
	if err != nil {
		return Summary{}, err
	}
	return s.save(ctx, path, recipients)
}

// connect returns the source with its cluster and its clients.
func (s source) connect() (_ source, err error) {
	if host.OriginOf(s.node) == host.Adopted {
		return s, hint.Errorf("this node was made by kubeadm, and bootlet has only adopted its kubelet").
			Fix("back it up as any kubeadm cluster: 'etcdctl snapshot save', and a copy of /etc/kubernetes")
	}
	if s.cluster, err = s.node.Cluster(); err != nil {
		return s, err
	}
	if external := s.cluster.Etcd.External; external != nil {
		s.etcd, err = etcd.DialExternal(s.node, external.Endpoints)
	} else {
		// Loopback still works when the host has lost its address.
		s.etcd, err = etcd.Dial(s.node, "127.0.0.1", s.cluster.Node.Addresses[0])
	}
	s.api = func() (kubernetes.Interface, error) { return kube.Client(s.node.MastersKubeconfig()) }
	return s, err
}

// saveWith takes a backup, and calls store with the size of its snapshot and a function that writes the backup.
// The source must have its clients.
func (s source) saveWith(ctx context.Context, recipientTexts []string, store func(int64, func(io.Writer) error) error) (Contents, error) {
	recipients, err := config.ParseRecipients(recipientTexts)
	if err != nil {
		return Contents{}, err
	}
	contents, err := s.collectContents(ctx)
	if err != nil {
		return contents, err
	}
	// An empty cluster must not become the newest backup, which a person, or 'bootlet diagnose', would choose for a recovery.
	if s.scheduled && s.isEtcdEmpty(ctx, contents) {
		return contents, hint.Errorf("etcd holds none of the cluster's DaemonSets, so it may have lost its data").
			Fix("see 'bootlet diagnose'")
	}
	snapshot, err := s.etcd.Snapshot(ctx)
	if err != nil {
		return contents, hint.Wrap(err).Fix("'bootlet diagnose' says what is wrong; or run this on another control-plane node")
	}
	defer func() { _ = snapshot.Close() }()
	contents.recordSnapshot(snapshot)
	contents.Encrypted = len(recipients) > 0
	err = store(snapshot.Size, func(file io.Writer) (err error) {
		defer func() { _ = snapshot.Close() }() // store may go on for long
		contents.Digest, err = write(file, contents, snapshot, recipients)
		return err
	})
	return contents, err
}

// save writes a backup to path, and returns its summary. The source must have its clients.
func (s source) save(ctx context.Context, path string, recipients []string) (Summary, error) {
	encrypted := len(recipients) > 0
	if err := checkReplaceable(path, encrypted); err != nil {
		return Summary{}, err
	}
	contents, err := s.saveWith(ctx, recipients, func(size int64, fill func(io.Writer) error) error {
		err := replaceFile(path, func(dir string) error { return s.checkRoom(dir, size) }, func(file io.Writer) error {
			if err := fill(file); err != nil {
				return err
			}
			// A save can take minutes, in which another file may have been created at path.
			return checkReplaceable(path, encrypted)
		})
		if err != nil {
			return fmt.Errorf("%s was not written: %w", path, err)
		}
		return nil
	})
	if err != nil {
		return Summary{}, err
	}
	summary := contents.Summary(path)
	if !encrypted {
		summary.Warnings = append(summary.Warnings, "the file is not encrypted, and holds the CA keys and every Secret: "+
			"whoever reads it controls the cluster; encrypt it with --recipient")
	}
	if absolute, err := filepath.Abs(path); err == nil && config.IsClearedPath(absolute) {
		summary.Warnings = append(summary.Warnings, "the file's directory is cleared by 'bootlet reset' or by a reboot: copy it elsewhere")
	}
	return summary, nil
}

// collectContents reads everything but the snapshot. It reads the keys last, so that they match the snapshot that follows.
func (s source) collectContents(ctx context.Context) (Contents, error) {
	c := Contents{Cluster: s.cluster, Manifest: Manifest{
		Format: Format, Bootlet: "(devel)", ClusterName: s.cluster.Name, Node: s.cluster.Node.Name, Address: s.cluster.Node.Addresses[0],
		KubernetesVersion: s.cluster.KubernetesVersion, ExternalEtcd: s.cluster.Etcd.External != nil,
	}}
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		c.Bootlet = build.Main.Version
	}
	s.addDaemonSets(ctx, &c)
	s.addCheckpoints(&c)
	err := s.addFiles(&c)
	return c, err
}

// recordSnapshot sets the fields and warnings that describe the etcd snapshot.
func (m *Manifest) recordSnapshot(snapshot etcd.Snapshot) {
	m.Created = time.Now().UTC().Truncate(time.Second)
	m.Revision, m.SnapshotSize, m.Leaderless = snapshot.Revision, snapshot.Size, snapshot.Leaderless
	if snapshot.Leaderless {
		m.warn("the etcd member had no leader, so the snapshot may lack the last writes")
	}
	for _, alarm := range snapshot.Alarms {
		m.warn("etcd reported %s", alarm)
	}
}

// warn adds a warning, up to a fixed number.
func (m *Manifest) warn(format string, args ...any) {
	const most = 50
	switch {
	case len(m.Warnings) < most:
		m.Warnings = append(m.Warnings, ui.SafeLine(fmt.Sprintf(format, args...)))
	case len(m.Warnings) == most:
		m.Warnings = append(m.Warnings, "further warnings are left out")
	}
}
