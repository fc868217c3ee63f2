package main

import (
	"strings"
	"testing"
)

func TestARowIsJudgedByItsMedians(t *testing.T) {
	relative := row{ours: killed, theirs: bareStart, goal: new(1.5)}
	for name, c := range map[string]struct {
		row           row
		ours, theirs  []float64
		ratio, result string
	}{
		"an outlier does not count": {relative, []float64{90, 3, 2}, []float64{1, 3}, "1.50", "at most 1.5x: met"},
		"too slow":                  {relative, []float64{4}, []float64{2}, "2.00", "at most 1.5x: MISSED"},
		"kubeadm was not run":       {relative, []float64{1}, nil, "-", "-"},
		"bootlet was not run":       {relative, nil, []float64{1}, "-", "-"},
		"one failure in three runs": {row{ours: requestsFailed, goal: new(0.0), always: true}, []float64{0, 1, 0}, nil, "-", "at most 0: MISSED"},
		"a base below zero":         {relative, []float64{1}, []float64{-1}, "-", "-"},
		"an absolute goal":          {row{ours: hung, goal: new(15.0)}, []float64{16}, nil, "-", "at most 15: MISSED"},
	} {
		if ratio, result := c.row.compare(c.ours, c.theirs); ratio != c.ratio || result != c.result {
			t.Errorf("%s: got %q, %q; want %q, %q", name, ratio, result, c.ratio, c.result)
		}
	}
}

func TestALargeClusterIsSetAgainstASmallOne(t *testing.T) {
	figures := samples{{small, paceCalls}: {400}, {large, paceCalls}: {4400}}
	var out strings.Builder
	if err := report(&out, figures, settings{}); err != nil {
		t.Fatal(err)
	}
	const want = "FIGURE LARGE CLUSTER SMALL CLUSTER RATIO GOAL " + string(paceCalls) + " 4400.00 400.00 11.00 at most 10x: MISSED"
	if got := strings.Join(strings.Fields(out.String()), " "); !strings.HasSuffix(got, want) || strings.Count(got, "FIGURE") != 1 {
		t.Errorf("got:\n%s", &out)
	}
}

func TestABackupIsHeldToItsRealGrowthAndEachHeapToTheLimit(t *testing.T) {
	figures := samples{
		{smallEtcd, snapshotSize}: {110}, {largeEtcd, snapshotSize}: {1000},
		{smallEtcd, saveTime}: {1}, {largeEtcd, saveTime}: {9.5},
		{smallEtcd, saveHeap}: {151}, {largeEtcd, saveHeap}: {20},
		{smallEtcd, restoreTime}: {2},
	}
	var out strings.Builder
	if err := report(&out, figures, settings{}); err != nil {
		t.Fatal(err)
	}
	for _, want := range []figure{
		saveTime + " 9.50 1.00 9.50 at most 9.09x: MISSED",
		saveHeap + " 20.00 151.00 - at most 150: MISSED",
		restoreTime + " - 2.00 - -",
	} {
		if !strings.Contains(strings.Join(strings.Fields(out.String()), " "), string(want)) {
			t.Errorf("%q is not in:\n%s", want, &out)
		}
	}
}
