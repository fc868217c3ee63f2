// Package backup writes, verifies and prunes backups. A backup is one file with an etcd snapshot, the cluster's keys and
// its settings, from which the control plane can be recovered on a blank machine.
package backup

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// Format is the version of the file format that Save writes. It increases when an older bootlet would misread a backup.
const Format = 1

// Manifest describes a backup, and is the first entry in its archive.
type Manifest struct {
	Format  int       `json:"format"`
	Created time.Time `json:"created"`
	// Bootlet is the version that made the backup.
	Bootlet     string `json:"bootlet"`
	ClusterName string `json:"clusterName"`
	// CAHash is the token.Pin of the first certificate in pki/ca.crt.
	CAHash            string `json:"caHash"`
	Node              string `json:"node"`
	Address           string `json:"address"`
	KubernetesVersion string `json:"kubernetesVersion"`
	// Revision is etcd's revision just before the snapshot began. The snapshot may hold a few later ones.
	Revision     int64 `json:"revision"`
	SnapshotSize int64 `json:"snapshotSize"`
	ExternalEtcd bool  `json:"externalEtcd,omitempty"`
	// Leaderless means that the etcd member had no leader, so that the snapshot may lack the last writes.
	Leaderless bool `json:"leaderless,omitempty"`
	// Warnings say what the backup lacks, and what was wrong when it was made.
	Warnings []string `json:"warnings,omitempty"`
}

// Contents holds everything in a backup except the etcd snapshot.
type Contents struct {
	Manifest
	// Digest is the SHA-256 of the backup's checksums, in hex. Encryption does not change it.
	Digest    string
	Encrypted bool

	// Cluster is the cluster's configuration, with the settings of the node that made the backup.
	Cluster config.Cluster
	// Files are by their path below /etc/kubernetes.
	Files map[string][]byte
	// Kubelet is the node's last proven kubelet revision. It is zero, with a warning, if the node had none.
	Kubelet nodestate.Revision
	// DaemonSets are those of the control plane and the kubelets, sorted by name, with no status.
	DaemonSets []appsv1.DaemonSet
	// Checkpoints are the control plane's state files, by file name.
	Checkpoints map[string][]byte
}

// Summary describes a backup without its secrets. `-o json` prints it, so fields may be added but not removed.
type Summary struct {
	Path      string `json:"path"`
	Digest    string `json:"digest"`
	Encrypted bool   `json:"encrypted"`
	Manifest
	KubeletVersion string   `json:"kubeletVersion"`
	Files          []string `json:"files"`
	DaemonSets     []string `json:"daemonSets"`
	Checkpoints    []string `json:"checkpoints"`
}

// Summary describes the backup, which is at path.
func (c Contents) Summary(path string) Summary {
	s := Summary{
		Path: path, Digest: c.Digest, Encrypted: c.Encrypted, Manifest: c.Manifest, KubeletVersion: c.Kubelet.Version,
		Files: slices.Sorted(maps.Keys(c.Files)), DaemonSets: []string{}, Checkpoints: []string{},
	}
	for _, set := range c.DaemonSets {
		s.DaemonSets = append(s.DaemonSets, set.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(c.Checkpoints)) {
		s.Checkpoints = append(s.Checkpoints, strings.TrimSuffix(name, ".json"))
	}
	return s
}

// WriteText prints the summary, one fact on each line.
func (s Summary) WriteText(out io.Writer) error {
	var text strings.Builder
	row := func(label, format string, args ...any) {
		fmt.Fprintf(&text, "%-12s %s\n", label, ui.SafeLine(fmt.Sprintf(format, args...)))
	}
	list := func(names ...string) string { return cmp.Or(strings.Join(names, ", "), "none") }
	encryption := "not encrypted"
	if s.Encrypted {
		encryption = "encrypted"
	}
	row("Backup", "%s (format %d, %s)", s.Path, s.Format, encryption)
	row("Digest", "%s", s.Digest)
	row("Made", "%s on %s (%s), by bootlet %s", s.Created.Format(time.RFC3339), s.Node, s.Address, s.Bootlet)
	row("Cluster", "%s, Kubernetes %s", s.ClusterName, s.KubernetesVersion)
	row("CA", "%s", s.CAHash)
	row("etcd", "revision %d, %s", s.Revision, ui.Size(s.SnapshotSize))
	row("Kubelet", "%s", list(s.KubeletVersion))
	row("Files", "%d from /etc/kubernetes", len(s.Files))
	row("DaemonSets", "%s", list(s.DaemonSets...))
	row("Checkpoints", "%s", list(s.Checkpoints...))
	for _, warning := range s.Warnings {
		fmt.Fprintf(&text, "! %s\n", ui.SafeLine(warning))
	}
	_, err := io.WriteString(out, text.String())
	return err
}
