package backup

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// Summary says what a backup holds, and none of its secrets. `-o json` shows it, so its fields only grow.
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

// WriteText is the summary for people.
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
