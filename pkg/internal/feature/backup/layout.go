package backup

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"

	appsv1 "k8s.io/api/apps/v1"
	certutil "k8s.io/client-go/util/cert"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/feature/token"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// A backup is a tar of these. The manifest is first, and the snapshot and the checksums are last.
const (
	manifestEntry = "bootlet-backup.json"
	clusterEntry  = "cluster.json"
	kubeletEntry  = "kubelet.json"
	filesDir      = "kubernetes/"
	daemonSetsDir = "daemonsets/"
	checkpointDir = "checkpoints/"
	snapshotEntry = "etcd.db"
	sumsEntry     = "SHA256SUMS"
)

const (
	maxSnapshot = 64 << 30
	// maxHeld bounds all other entries together, which are held in memory.
	maxHeld    = 32 << 20
	maxEntries = 2000
	// maxFile bounds each entry but the snapshot and the checkpoints.
	maxFile = 2 << 20
	maxPath = 255
)

const caFile = "pki/ca.crt"

// entries are by their name in the archive.
type entries map[string][]byte

// isPlainPath admits only what stays below a directory, and what sha256sum lists as it is.
func isPlainPath(name string) bool {
	return fs.ValidPath(name) && name != "." && len(name) <= maxPath &&
		!strings.ContainsFunc(name, func(r rune) bool { return r == '\\' || unicode.IsControl(r) })
}

// isRemade reports whether a path below /etc/kubernetes is one that a recovery writes afresh.
func isRemade(name string) bool {
	top, _, _ := strings.Cut(name, "/")
	return slices.Contains([]string{"manifests", "admin.conf", "controller-manager.conf", "scheduler.conf", "kubelet.conf"}, top)
}

func isKept(daemonSet string) bool {
	return slices.Contains(names.ControlPlane(), daemonSet) || names.IsKubelet(daemonSet)
}

// sizeLimit is false for a name that no backup has.
func sizeLimit(name string) (limit int64, known bool) {
	if file, ok := strings.CutPrefix(name, filesDir); ok {
		return maxFile, !isRemade(file)
	}
	dir, file := path.Split(name)
	stem, isJSON := strings.CutSuffix(file, ".json")
	switch {
	case dir == daemonSetsDir:
		return maxFile, isJSON && isKept(stem)
	case dir == checkpointDir:
		return maxHeld, isJSON && slices.Contains(names.ControlPlane(), stem)
	case name == snapshotEntry:
		return maxSnapshot, true
	}
	return maxFile, slices.Contains([]string{manifestEntry, clusterEntry, kubeletEntry, sumsEntry}, name)
}

// tally admits entries one by one. Writer and reader share it, so that nothing is saved that would be refused.
type tally struct {
	seen map[string]bool
	held int64
}

func (t *tally) admit(name string, size int64) error {
	if !isPlainPath(name) {
		return fmt.Errorf("entry %.300q is not a plain path below the archive's top", name)
	}
	limit, known := sizeLimit(name)
	if name != snapshotEntry {
		t.held += size
	}
	switch {
	case !known:
		return fmt.Errorf("entry %q is no part of a backup", name)
	case t.seen[name]:
		return fmt.Errorf("entry %q comes twice", name)
	case size > limit:
		return fmt.Errorf("entry %q is larger than the limit of %s", name, ui.Size(limit))
	case t.held > maxHeld:
		return fmt.Errorf("the entries beside the snapshot are larger than the limit of %s", ui.Size(maxHeld))
	case len(t.seen) == maxEntries:
		return fmt.Errorf("there are more than the limit of %d entries", maxEntries)
	}
	if t.seen == nil {
		t.seen = map[string]bool{}
	}
	t.seen[name] = true
	return nil
}

func (c Contents) encode() (entries, error) {
	values := map[string]any{manifestEntry: c.Manifest, clusterEntry: c.Cluster, kubeletEntry: c.Kubelet}
	for _, set := range c.DaemonSets {
		values[daemonSetsDir+set.Name+".json"] = set
	}
	all := entries{}
	for name, value := range values {
		// Indenting would respell the raw JSON within.
		data, err := json.Marshal(value)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		all[name] = append(data, '\n')
	}
	for name, data := range c.Files {
		all[filesDir+name] = data
	}
	for name, data := range c.Checkpoints {
		all[checkpointDir+name] = data
	}
	return all, nil
}

// decode takes entries that a tally has admitted.
func (all entries) decode() (Contents, error) {
	c := Contents{Files: map[string][]byte{}, Checkpoints: map[string][]byte{}}
	err := errors.Join(all.parse(manifestEntry, &c.Manifest), all.parse(clusterEntry, &c.Cluster), all.parse(kubeletEntry, &c.Kubelet))
	if err != nil {
		return Contents{}, err
	}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			if _, isFile := all[dir]; isFile {
				return Contents{}, fmt.Errorf("entry %q is both a file and a directory", dir)
			}
		}
		switch top, rest, _ := strings.Cut(name, "/"); top + "/" {
		case filesDir:
			c.Files[rest] = all[name]
		case checkpointDir:
			c.Checkpoints[rest] = all[name]
		case daemonSetsDir:
			var set appsv1.DaemonSet
			if all.parse(name, &set) != nil || set.Name+".json" != rest {
				return Contents{}, fmt.Errorf("entry %q is not the DaemonSet of its name", name)
			}
			c.DaemonSets = append(c.DaemonSets, set)
		}
	}
	slices.SortFunc(c.DaemonSets, byName)
	if hash, err := caHash(c.Files[caFile]); err != nil || hash != c.CAHash {
		return Contents{}, fmt.Errorf("entry %q is not the CA that the manifest names", filesDir+caFile)
	}
	// The checksum names a file in the node's store.
	if _, err := hex.DecodeString(c.Kubelet.SHA256); err != nil {
		return Contents{}, fmt.Errorf("entry %q has a malformed checksum", kubeletEntry)
	}
	return c, nil
}

// parse keeps the content, which may be secret, out of its error.
func (all entries) parse(name string, into any) error {
	if json.Unmarshal(all[name], into) != nil {
		return fmt.Errorf("entry %q is missing or malformed", name)
	}
	return nil
}

func byName(a, b appsv1.DaemonSet) int { return strings.Compare(a.Name, b.Name) }

func caHash(pem []byte) (string, error) {
	certificates, err := certutil.ParseCertsPEM(pem)
	if err != nil {
		return "", err
	}
	return token.Pin(certificates[0]), nil
}
