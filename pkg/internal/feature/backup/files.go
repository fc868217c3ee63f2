package backup

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/feature/token"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// maxFiles and maxFilesSize limit the files from /etc/kubernetes, so that room is left for a backup's other entries.
const maxFiles, maxFilesSize = maxEntries / 2, maxInMemory / 2

// addCheckpoints adds the kubelet's and the control plane's checkpoints to c.
// A missing checkpoint is only a warning, because etcd's data is worth saving without it.
func (s source) addCheckpoints(c *Contents) {
	c.Kubelet, _ = s.node.ProvenKubelets().Last()
	if c.Kubelet.Version == "" {
		c.warn("the node had no intact checkpoint of its kubelet")
	}
	c.Checkpoints = map[string][]byte{}
	for _, name := range names.ControlPlane() {
		if raw, found := readIntactCopy(s.node.CheckpointDirs(), name+".json"); found {
			c.Checkpoints[name+".json"] = raw
		} else {
			c.warn("the node had no intact checkpoint of %s", name)
		}
	}
}

// readIntactCopy returns the content of the first copy of a state file that passes its integrity check.
func readIntactCopy(copies statefile.Dir, name string) ([]byte, bool) {
	for _, dir := range copies {
		if _, err := (statefile.File[json.RawMessage]{Dir: statefile.Dir{dir}, Name: name, Version: 1}).Read(); err != nil {
			continue
		}
		// The agent replaces the file only with another intact one.
		if raw, err := os.ReadFile(filepath.Join(dir, name)); err == nil {
			return raw, true
		}
	}
	return nil, false
}

// addFiles adds the files of /etc/kubernetes to c.
// It fails if a key is missing that a recovery cannot create again, and warns of any other file that it leaves out.
func (s source) addFiles(c *Contents) error {
	keys, err := token.ReadKeys(os.DirFS(s.node.Path(nodestate.PKIDir)), s.cluster)
	if err != nil {
		return err
	}
	c.Files = map[string][]byte{}
	// The keys are added first, so that the limits on other files cannot exclude them.
	for name, data := range keys.Files {
		if len(data) == 0 {
			return hint.Errorf("%s is empty", s.node.Path(nodestate.PKIDir, name)).
				Fix("restore it, or run this on another control-plane node")
		}
		c.Files["pki/"+name] = data
	}
	if c.CAHash, err = caHash(c.Files[caFile]); err != nil {
		return hint.Errorf("%s: %w", nodestate.CAFile, err).Fix("restore it, or run this on another control-plane node")
	}
	temporary := regexp.MustCompile(`^\..*(\d{8}|\.partial)$`)
	w := fileCollector{root: s.node.Path(nodestate.KubernetesDir), contents: c, temporary: temporary}
	w.addDir("pki")
	w.addDir(".")

	volumes := slices.Concat(s.cluster.APIServer.ExtraVolumes, s.cluster.ControllerManager.ExtraVolumes,
		s.cluster.Scheduler.ExtraVolumes, s.cluster.Etcd.ExtraVolumes)
	for _, volume := range volumes {
		if !strings.HasPrefix(path.Clean(volume.HostPath)+"/", nodestate.KubernetesDir+"/") {
			c.warn("%s, of extra volume %s, is not in the backup: keep a copy of what the control plane reads there",
				volume.HostPath, volume.Name)
		}
	}
	return nil
}

// fileCollector adds the files below root to a backup, within the limits on their number and size.
type fileCollector struct {
	root     string
	contents *Contents
	size     int64
	// temporary matches the temporary files of atomic writes.
	temporary *regexp.Regexp
}

func (w *fileCollector) addDir(dir string) {
	found, err := os.ReadDir(filepath.Join(w.root, dir))
	if err != nil {
		w.warnSkipped(dir, err)
	}
	for _, entry := range found {
		name := path.Join(dir, entry.Name())
		if _, have := w.contents.Files[name]; have || name == "pki" || isLeftOut(name) || w.temporary.MatchString(entry.Name()) {
			continue
		}
		if err := w.add(name, entry.Type() == fs.ModeSymlink); err != nil {
			w.warnSkipped(name, err)
		}
	}
}

// add adds one file or directory. A symbolic link to a file is stored as that file.
func (w *fileCollector) add(name string, isLink bool) error {
	info, err := os.Stat(filepath.Join(w.root, name))
	switch {
	case err != nil:
		return err
	case !isPlainPath(filesDir + name):
		return errors.New("its name is too long, or has a backslash or a control character")
	// Links to directories are followed only directly below pki. Others could form a loop, or include the whole disk.
	case info.IsDir() && isLink && path.Dir(name) != "pki":
		return errors.New("it is a link to a directory")
	case info.IsDir():
		w.addDir(name)
		return nil
	case !info.Mode().IsRegular():
		return nil
	case info.Size() > maxFile:
		return fmt.Errorf("it is larger than %s", ui.Size(maxFile))
	case len(w.contents.Files) >= maxFiles || w.size+info.Size() > maxFilesSize:
		return fmt.Errorf("a backup takes at most %d files, of %s together", maxFiles, ui.Size(maxFilesSize))
	}
	data, err := os.ReadFile(filepath.Join(w.root, name))
	if err == nil {
		w.contents.Files[name] = data
		w.size += int64(len(data))
	}
	return err
}

func (w *fileCollector) warnSkipped(name string, why error) {
	w.contents.warn("%s is not in the backup: %v", filepath.Join(w.root, name), why)
}
