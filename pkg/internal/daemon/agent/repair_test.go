package agent

import (
	"context"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/artifact/store"
	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func fileWithTwoCopies(t *testing.T) (file statefile.File[string], paths []string) {
	t.Helper()
	file = statefile.File[string]{Dir: statefile.Dir{t.TempDir(), t.TempDir()}, Name: "state.json", Version: 1}
	testutil.NoError(t, file.Write("on disk"))
	return file, file.Dir.Sub(file.Name)
}

func TestRepairPrefersAnIntactCopyToItsMemory(t *testing.T) {
	for damaged, want := range []string{"on disk", "on disk", "in memory"} {
		file, paths := fileWithTwoCopies(t)
		for _, path := range paths[:damaged] {
			testutil.NoError(t, os.Truncate(path, 10))
		}
		last := "in memory"
		testutil.NoError(t, repairFile(file, &last, true))
		for _, dir := range file.Dir {
			file.Dir = statefile.Dir{dir}
			if got, err := file.Read(); err != nil || got != want || last != want {
				t.Errorf("%d damaged: read %q, %v, and remembered %q; want %q", damaged, got, err, last, want)
			}
		}
	}
}

func TestRepairInventsNothing(t *testing.T) {
	file, _ := fileWithTwoCopies(t)
	testutil.NoError(t, file.Remove())
	if err := repairFile(file, new(string), false); err == nil || len(file.Dir.Names()) > 0 {
		t.Errorf("got %v, and the files %v", err, file.Dir.Names())
	}
}

func TestRepairLeavesIntactFilesAlone(t *testing.T) {
	file, paths := fileWithTwoCopies(t)
	before, err := os.Stat(paths[0])
	testutil.NoError(t, err)
	testutil.NoError(t, repairFile(file, new(string), true))
	if after, err := os.Stat(paths[0]); err != nil || !os.SameFile(before, after) {
		t.Errorf("it was written again (%v)", err)
	}
}

func TestRepairLeavesANewerFileAlone(t *testing.T) {
	file, _ := fileWithTwoCopies(t)
	newer := file
	newer.Version = 2
	testutil.NoError(t, newer.Write("newer"))
	if err := repairFile(file, new("in memory"), true); err == nil {
		t.Error("no error")
	}
	if got, err := newer.Read(); got != "newer" {
		t.Errorf("read %q, %v", got, err)
	}
}

func TestKubeletCanBeCheckpointedDuringADownload(t *testing.T) {
	state, downloads := statefile.Dir{t.TempDir()}, 0
	repair := kubeletRepair{
		file:     statefile.File[nodestate.ProvenKubelets]{Dir: state, Name: "kubelet.json", Version: 1},
		fileLock: new(sync.Mutex), binaries: store.New(state), checked: map[string]string{}, serving: func() bool { return false },
	}
	repair.download = func(context.Context, nodestate.Revision) error {
		downloads++
		if !repair.fileLock.TryLock() {
			t.Fatal("the download holds the checkpoint's lock")
		}
		repair.fileLock.Unlock()
		return nil
	}
	lost := nodestate.Revision{Version: "1.34.3", SHA256: strings.Repeat("a", 64)}
	testutil.NoError(t, repair.file.Write(nodestate.ProvenKubelets{Revisions: []nodestate.Revision{lost}}))
	if err := repair.repair(t.Context()); err == nil || downloads != 1 {
		t.Errorf("got %v after %d downloads; want the loss reported, and one download", err, downloads)
	}
}
