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
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/feature/token"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// A backup is a tar of these entries. The manifest is first, and the snapshot and the checksums are last.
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
	// maxInMemory limits the total size of all other entries, which are held in memory.
	maxInMemory = 32 << 20
	maxEntries  = 2000
	// maxFile bounds each entry but the snapshot and the checkpoints.
	maxFile = 2 << 20
	maxPath = 255
)

const caFile = "pki/ca.crt"

// entries maps the names of an archive's entries to their content.
type entries map[string][]byte

// isPlainPath reports whether name is a relative path that cannot leave its directory, and that sha256sum lists without escapes.
func isPlainPath(name string) bool {
	return fs.ValidPath(name) && name != "." && len(name) <= maxPath &&
		!strings.ContainsFunc(name, func(r rune) bool { return r == '\\' || unicode.IsControl(r) })
}

// isRegenerated reports whether a recovery creates this path below /etc/kubernetes again, so that a backup leaves it out.
func isRegenerated(name string) bool {
	top, _, _ := strings.Cut(name, "/")
	return slices.Contains([]string{"manifests", "admin.conf", "controller-manager.conf", "scheduler.conf", "kubelet.conf"}, top)
}

// isLeftOut is isRegenerated for a new backup. An older one may hold a user's files under the further names.
func isLeftOut(name string) bool {
	return isRegenerated(name) || name == path.Base(nodestate.SuperAdminKubeconfig) || name == path.Base(nodestate.ControlPlaneFilesDir)
}

func isBackedUp(daemonSet string) bool {
	return slices.Contains(names.ControlPlane(), daemonSet) || names.IsKubelet(daemonSet)
}

// sizeLimit returns the largest size of the entry of that name. known is false if no backup has such an entry.
func sizeLimit(name string) (limit int64, known bool) {
	if file, ok := strings.CutPrefix(name, filesDir); ok {
		return maxFile, !isRegenerated(file)
	}
	dir, file := path.Split(name)
	stem, isJSON := strings.CutSuffix(file, ".json")
	switch {
	case dir == daemonSetsDir:
		return maxFile, isJSON && isBackedUp(stem)
	case dir == checkpointDir:
		return maxInMemory, isJSON && slices.Contains(names.ControlPlane(), stem)
	case name == snapshotEntry:
		return maxSnapshot, true
	}
	return maxFile, slices.Contains([]string{manifestEntry, clusterEntry, kubeletEntry, sumsEntry}, name)
}

// entryChecker checks the names, sizes and number of an archive's entries.
// The writer uses it too, so that it saves no backup that the reader would refuse.
type entryChecker struct {
	seen     map[string]bool
	inMemory int64
}

// check counts one more entry, and returns an error if a backup must not contain it.
func (t *entryChecker) check(name string, size int64) error {
	if !isPlainPath(name) {
		return fmt.Errorf("entry %.300q is not a plain path below the archive's top", name)
	}
	limit, known := sizeLimit(name)
	if name != snapshotEntry {
		t.inMemory += size
	}
	switch {
	case !known:
		return fmt.Errorf("entry %q is no part of a backup", name)
	case t.seen[name]:
		return fmt.Errorf("entry %q comes twice", name)
	case size > limit:
		return fmt.Errorf("entry %q is larger than the limit of %s", name, ui.Size(limit))
	case t.inMemory > maxInMemory:
		return fmt.Errorf("the entries beside the snapshot are larger than the limit of %s", ui.Size(maxInMemory))
	case len(t.seen) == maxEntries:
		return fmt.Errorf("there are more than the limit of %d entries", maxEntries)
	}
	if t.seen == nil {
		t.seen = map[string]bool{}
	}
	t.seen[name] = true
	return nil
}

// encode returns c as the entries of an archive.
func (c Contents) encode() (entries, error) {
	values := map[string]any{manifestEntry: c.Manifest, clusterEntry: c.Cluster, kubeletEntry: c.Kubelet}
	for _, set := range c.DaemonSets {
		values[daemonSetsDir+set.Name+".json"] = set
	}
	all := entries{}
	for name, value := range values {
		// Indenting would change the bytes of embedded raw JSON.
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

// decode is the inverse of encode, and also checks that the entries are consistent. They must have passed an entryChecker.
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
	// The checksum is used as a file name in the node's store, so it must not be a path.
	if _, err := hex.DecodeString(c.Kubelet.SHA256); err != nil {
		return Contents{}, fmt.Errorf("entry %q has a malformed checksum", kubeletEntry)
	}
	return c, nil
}

// parse decodes the JSON of one entry. Its error never quotes the content, which may be secret.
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
