package podcopy

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestFilesReturnWithTheirOwnersAndModes(t *testing.T) {
	r := newRunning(t, "abcde")
	stored, err := json.Marshal(r.take())
	testutil.NoError(t, err)
	var s Copy
	testutil.NoError(t, json.Unmarshal(stored, &s))
	testutil.NoError(t, os.RemoveAll(r.src.KubeletRoot))
	root := filepath.Join(t.TempDir(), "checkpoints")
	pod, err := s.WriteVolumes(root)
	testutil.NoError(t, err)

	for _, want := range []struct {
		mount, name, content string
		mode                 fs.FileMode
	}{
		{"/etc/keys", "tls/server.key", "s3cret key", 0o440},
		{"/etc/agent", "agent.conf", "mode=fast", 0o644},
		{"/about", "name", "agent-abcde", 0o644},
		{"/token", "token", "s3cret token abcde", 0o600},
		{envMount, envFile, "s3cret", 0o400},
	} {
		path := hostPath(t, pod, want.mount, want.name)
		content, err := os.ReadFile(path)
		testutil.NoError(t, err)
		info, err := os.Stat(path)
		testutil.NoError(t, err)
		owner := info.Sys().(*syscall.Stat_t)
		if !strings.Contains(string(content), want.content) || info.Mode() != want.mode || int(owner.Uid) != r.uid || int(owner.Gid) != r.gid {
			t.Errorf("%s holds %q, with mode %s and owner %d:%d", path, content, info.Mode(), owner.Uid, owner.Gid)
		}
	}
	for path, want := range map[string]fs.FileMode{
		root: 0o700, s.volumeDir(root): 0o700,
		hostPath(t, pod, "/etc/keys", "."):          0o755 | fs.ModeSetgid,
		hostPath(t, pod, "/etc/agent", "cache/tmp"): 0o755, // the mount point of a nested volume
	} {
		if info, err := os.Stat(path); err != nil || info.Mode() != fs.ModeDir|want {
			t.Errorf("%s: %v, %v; want a directory of mode %s", path, info, err, want)
		}
	}
}

func TestUpdateGetsItsOwnTreeUntilClean(t *testing.T) {
	r, root := newRunning(t, "abcde"), t.TempDir()
	old, stamp := r.take(), Stamp(r.pod, r.src.KubeletRoot)
	if Stamp(r.pod, r.src.KubeletRoot) != stamp {
		t.Error("the stamp changed by itself")
	}
	r.render("secret/keys", "tls/server.key", "new", 0o440)
	if Stamp(r.pod, r.src.KubeletRoot) == stamp {
		t.Error("the stamp missed an update")
	}
	updated := r.take()
	for _, s := range []Copy{old, updated, updated} {
		_, err := s.WriteVolumes(root)
		testutil.NoError(t, err)
	}
	for _, keep := range [][]Copy{{old, updated}, {updated}, nil} {
		testutil.NoError(t, RemoveUnusedVolumes(root, keep))
		trees, _ := filepath.Glob(filepath.Join(root, "*", "*"))
		if len(trees) != len(keep) || len(keep) == 1 && trees[0] != updated.volumeDir(root) {
			t.Errorf("keeping %d leaves %v", len(keep), trees)
		}
	}
}

func TestFailedMaterializeLeavesNoTree(t *testing.T) {
	s, root := newRunning(t, "abcde").take(), t.TempDir()
	s.Volumes[1].Files[1].Path = "../../outside"
	if _, err := s.WriteVolumes(root); err == nil || !strings.Contains(err.Error(), "outside its volume") {
		t.Errorf("got %v", err)
	}
	if left, _ := filepath.Glob(filepath.Join(root, "*", "*")); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestVolumeIsReadAgainIfTheKubeletSwapsIt(t *testing.T) {
	r, swapped := newRunning(t, "abcde"), false
	files, err := readCurrentVersion(filepath.Join(r.volumeDir("secret/keys"), "..data"), func(dir string) ([]File, error) {
		if !swapped {
			swapped = true
			r.render("secret/keys", "key", "new", 0o440)
		}
		return readTree(dir, maxSize)
	})
	if err != nil || len(files) != 2 || string(files[1].Data) != "new" {
		t.Errorf("got %+v, %v", files, err)
	}
}
