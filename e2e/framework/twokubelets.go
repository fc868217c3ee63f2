//go:build e2e

package framework

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// kubeletScanInterval is far shorter than the time that a kubelet needs to start.
const kubeletScanInterval = 25 * time.Millisecond

// ForbidTwoKubelets fails the test if the node ever runs two kubelet processes at once. It keeps watching across reboots.
func (n *Node) ForbidTwoKubelets(t *testing.T) {
	t.Helper()
	var scanning sync.WaitGroup
	sawOne := false
	var scans map[string]int
	scanning.Go(func() {
		for ; t.Context().Err() == nil; time.Sleep(kubeletScanInterval) {
			proc, err := n.ProcDir()
			if err != nil {
				continue
			}
			entries, _ := os.ReadDir(proc)
			var pids []string
			pids, scans = candidatePIDs(proc, entries, scans)
			// A scan takes time, so it may see one kubelet and then its replacement. Both must still run afterwards.
			kubelets := runningKubelets(proc, pids)
			sawOne = sawOne || len(kubelets) > 0
			if kubelets = runningKubelets(proc, kubelets); len(kubelets) > 1 {
				t.Errorf("%s ran two kubelets at once: pids %v", n.Name, kubelets)
				return
			}
		}
	})
	t.Cleanup(func() {
		scanning.Wait()
		if !sawOne && !t.Failed() {
			t.Error("the watch for a second kubelet never saw any kubelet")
		}
	})
}

// candidatePIDs returns the processes that may be kubelets. It leaves out those that have been another program for many scans,
// because reading every process of several nodes at each scan would take a third of a core. scans counts how often each process
// has been seen as another program.
func candidatePIDs(proc string, entries []os.DirEntry, scans map[string]int) (pids []string, next map[string]int) {
	const settled = 40
	next = map[string]int{}
	for _, entry := range entries {
		if _, err := strconv.Atoi(entry.Name()); err != nil {
			continue
		}
		path := filepath.Join(proc, entry.Name(), "comm")
		next[path] = scans[path]
		if next[path] < settled {
			pids = append(pids, entry.Name())
			if name, _ := os.ReadFile(path); !strings.Contains(string(name), "kubelet") && !strings.Contains(string(name), "bootlet") {
				next[path]++
			}
		}
	}
	return pids, next
}

// runningKubelets returns those of pids that are running kubelets. It leaves out zombies, and children that a kubelet has
// forked and that have not yet called exec.
func runningKubelets(proc string, pids []string) []string {
	return slices.DeleteFunc(slices.Clone(pids), func(pid string) bool {
		stat, _ := os.ReadFile(filepath.Join(proc, pid, "stat"))
		_, rest, named := strings.Cut(string(stat), " (kubelet) ")
		fields := strings.Fields(rest)
		const state, flags, forkedWithoutExec = 0, 6, 0x40
		if !named || len(fields) <= flags || fields[state] == "Z" || fields[state] == "X" {
			return true
		}
		bits, _ := strconv.ParseUint(fields[flags], 10, 64)
		return bits&forkedWithoutExec != 0
	})
}
