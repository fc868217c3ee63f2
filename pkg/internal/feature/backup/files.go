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

// The files of /etc/kubernetes leave room for a backup's other entries.
const maxFiles, maxFilesSize = maxEntries / 2, maxHeld / 2

// addState takes the kubelet's and the control plane's checkpoints. The data is worth saving without them.
func (s source) addState(c *Contents) {
	c.Kubelet, _ = s.node.ProvenKubelets().Last()
	if c.Kubelet.Version == "" {
		c.warn("the node had no whole checkpoint of its kubelet")
	}
	c.Checkpoints = map[string][]byte{}
	for _, name := range names.ControlPlane() {
		if raw, found := wholeCopy(s.node.CheckpointDirs(), name+".json"); found {
			c.Checkpoints[name+".json"] = raw
		} else {
			c.warn("the node had no whole checkpoint of %s", name)
		}
	}
}

func wholeCopy(mirrors statefile.Dir, name string) ([]byte, bool) {
	for _, dir := range mirrors {
		if _, err := (statefile.File[json.RawMessage]{Dir: statefile.Dir{dir}, Name: name, Version: 1}).Read(); err != nil {
			continue
		}
		// The agent replaces the file only with another whole one.
		if raw, err := os.ReadFile(filepath.Join(dir, name)); err == nil {
			return raw, true
		}
	}
	return nil, false
}

// addFiles fails without the keys that a recovery cannot make anew, and warns of any other file that it leaves out.
func (s source) addFiles(c *Contents) error {
	keys, err := token.ReadKeys(os.DirFS(s.node.Path(nodestate.PKIDir)), s.cluster)
	if err != nil {
		return err
	}
	c.Files = map[string][]byte{}
	// Those come first, so that no limit pushes them out.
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
	w := walk{root: s.node.Path(nodestate.KubernetesDir), contents: c, temporary: temporary}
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

type walk struct {
	root     string
	contents *Contents
	size     int64
	// temporary matches the files that a write has yet to rename.
	temporary *regexp.Regexp
}

func (w *walk) addDir(dir string) {
	found, err := os.ReadDir(filepath.Join(w.root, dir))
	if err != nil {
		w.leaveOut(dir, err)
	}
	for _, entry := range found {
		name := path.Join(dir, entry.Name())
		if _, have := w.contents.Files[name]; have || name == "pki" || isRemade(name) || w.temporary.MatchString(entry.Name()) {
			continue
		}
		if err := w.add(name, entry.Type() == fs.ModeSymlink); err != nil {
			w.leaveOut(name, err)
		}
	}
}

// add stores a link to a file as that file.
func (w *walk) add(name string, isLink bool) error {
	info, err := os.Stat(filepath.Join(w.root, name))
	switch {
	case err != nil:
		return err
	case !isPlainPath(filesDir + name):
		return errors.New("its name is too long, or has a backslash or a control character")
	// Further down, a link could lead in a circle or to the whole disk.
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

func (w *walk) leaveOut(name string, why error) {
	w.contents.warn("%s is not in the backup: %v", filepath.Join(w.root, name), why)
}
