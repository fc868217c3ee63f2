//go:build e2e

package e2e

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

// kubeletScan is far less than the time that a kubelet needs to start.
const kubeletScan = 25 * time.Millisecond

// forbidTwoKubelets fails the test if the node ever shows two kubelet processes, across reboots too.
func (n *node) forbidTwoKubelets(t *testing.T) {
	t.Helper()
	var scanning sync.WaitGroup
	sawOne := false
	var scans map[string]int
	scanning.Go(func() {
		for ; t.Context().Err() == nil; time.Sleep(kubeletScan) {
			proc, err := n.ProcDir()
			if err != nil {
				continue
			}
			entries, _ := os.ReadDir(proc)
			var pids []string
			pids, scans = suspects(proc, entries, scans)
			// A scan takes time, so it may meet one kubelet and then its successor. Both must still live afterwards.
			kubelets := livingKubelets(proc, pids)
			sawOne = sawOne || len(kubelets) > 0
			if kubelets = livingKubelets(proc, kubelets); len(kubelets) > 1 {
				t.Errorf("%s ran two kubelets at once: pids %v", n.Name, kubelets)
				return
			}
		}
	})
	t.Cleanup(func() {
		if scanning.Wait(); !sawOne && !t.Failed() {
			t.Error("the watch for a second kubelet never saw a first")
		}
	})
}

// suspects leaves out the processes that have long been some other program: with several nodes, reading them all
// at each scan would take a third of a core. scans counts how often each has been seen so.
func suspects(proc string, entries []os.DirEntry, scans map[string]int) (pids []string, next map[string]int) {
	const settled = 40
	next = map[string]int{}
	for _, entry := range entries {
		if _, err := strconv.Atoi(entry.Name()); err != nil {
			continue
		}
		path := filepath.Join(proc, entry.Name(), "comm")
		if next[path] = scans[path]; next[path] < settled {
			pids = append(pids, entry.Name())
			if name, _ := os.ReadFile(path); !strings.Contains(string(name), "kubelet") && !strings.Contains(string(name), "bootlet") {
				next[path]++
			}
		}
	}
	return pids, next
}

// livingKubelets leaves out the children that a kubelet has forked and that have yet to become another program.
func livingKubelets(proc string, pids []string) []string {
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
