//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/renameio/v2"

	"github.com/bootlet/bootlet/e2e/framework"
)

// batchRecord is what a batch was to do, and what came of it.
type batchRecord struct {
	Seed  int            `json:"seed"`
	Nodes int            `json:"nodes"`
	Began time.Time      `json:"began"`
	Plan  []plannedFault `json:"plan"`
	// Results are in the order of Plan. Failed numbers the fault that failed, from 1.
	Results []faultResult `json:"results"`
	Failed  int           `json:"failed,omitempty"`
	Writes  int           `json:"writes"`
}

// faultResult holds times in seconds. Recovery lasts from the end of the hits until every node is healthy.
type faultResult struct {
	Recovery   float64 `json:"recovery"`
	ServiceGap float64 `json:"serviceGap"`
	WriteGap   float64 `json:"writeGap"`
	Reruns     int     `json:"reruns,omitempty"`
}

func seconds(d time.Duration) float64 { return math.Round(d.Seconds()*10) / 10 }

// recordDir has a file for each batch that has passed, and a directory for each failure.
type recordDir string

func (d recordDir) path(seed, nodes int) string {
	return filepath.Join(string(d), fmt.Sprintf("seed-%d-on-%d-nodes.json", seed, nodes))
}

func (d recordDir) read(t *testing.T, seed, nodes int) (record batchRecord, found bool) {
	t.Helper()
	text, err := os.ReadFile(d.path(seed, nodes))
	if errors.Is(err, fs.ErrNotExist) {
		return record, false
	}
	framework.Must(t, errors.Join(err, json.Unmarshal(text, &record)))
	return record, true
}

func (d recordDir) write(t *testing.T, record batchRecord) {
	t.Helper()
	text, err := json.Marshal(record)
	framework.Must(t, errors.Join(err, os.MkdirAll(string(d), 0o755)))
	framework.Must(t, renameio.WriteFile(d.path(record.Seed, record.Nodes), append(text, '\n'), 0o644))
}

// keepFailure stores a failed batch with the nodes' logs, whose names begin with that of its test. No later run replaces them.
func (d recordDir) keepFailure(t *testing.T, record batchRecord, test string) {
	t.Helper()
	kept := filepath.Join(string(d), fmt.Sprintf("failed-seed-%d-%s", record.Seed, record.Began.Format("20060102T150405")))
	recordDir(kept).write(t, record)
	logs, err := filepath.Glob(filepath.Join(framework.BinDir, "e2e", test+".*"))
	framework.Must(t, err)
	for _, log := range logs {
		text, err := os.ReadFile(log)
		framework.Must(t, err)
		framework.Must(t, errors.Join(os.WriteFile(filepath.Join(kept, filepath.Base(log)), text, 0o600), os.Remove(log)))
	}
	t.Logf("fault %d of seed %d has failed: see %s", record.Failed, record.Seed, kept)
}

// summarize returns the table of docs/figures.md for those batches.
func summarize(batches []batchRecord) string {
	kinds := map[string][]faultResult{}
	var faults, powerCuts, writes, reruns int
	for _, batch := range batches {
		writes += batch.Writes
		for i, fault := range batch.Plan {
			kinds[fault.kind()] = append(kinds[fault.kind()], batch.Results[i])
			faults, reruns = faults+1, reruns+batch.Results[i].Reruns
			if fault.cutsPower() {
				powerCuts++
			}
		}
	}
	var out strings.Builder
	fmt.Fprintf(&out, "%d seeds have passed, with %d faults, %d of them with a power cut. "+
		"%d writes were acknowledged, and %d commands were run again.\n", len(batches), faults, powerCuts, writes, reruns)
	out.WriteString("| Fault | Count | Service's longest gap | Writer's longest gap | Median recovery | Longest recovery |\n")
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		var service, write, recovery []float64
		for _, result := range kinds[kind] {
			service, write, recovery = append(service, result.ServiceGap), append(write, result.WriteGap), append(recovery, result.Recovery)
		}
		slices.Sort(recovery)
		fmt.Fprintf(&out, "| %s | %d | %.1f s | %.1f s | %.0f s | %.0f s |\n",
			kind, len(recovery), slices.Max(service), slices.Max(write), recovery[len(recovery)/2], slices.Max(recovery))
	}
	return out.String()
}
