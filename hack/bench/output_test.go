package main

import "testing"

func TestOnlyFinishedStepsHaveATime(t *testing.T) {
	const out = `• Look at the host and the input
✓ Look at the host and the input (1.5s)
The steps:
  Restore etcd as a cluster of one
✓ Fetch the kubelet and images (9.0s)
✓ Restore etcd as a cluster of one (12.0s)
✗ Start the temporary control plane (3.0s)`
	if got, err := stepSeconds(out, inspectStep, restoreStep); got != 13.5 || err != nil {
		t.Errorf("got %v, %v", got, err)
	}
	if got, err := stepSeconds(out, restoreStep, "Start the temporary"); err == nil {
		t.Errorf("a step that failed counts: got %v", got)
	}
}

func TestThePeakHeapIsTheLargestAtTheEndOfMarking(t *testing.T) {
	const trace = `gc 1 @0.01s 2%: 0.1+1.2+0.01 ms clock, 0.2+0/1/0+0.02 ms cpu, 3->4->2 MB, 4 MB goal, 0 MB stacks, 0 MB globals, 2 P
• Save the backup
gc 2 @0.05s 2%: 0.1+1.2+0.01 ms clock, 0.2+0/1/0+0.02 ms cpu, 9->12->7 MB, 40 MB goal, 0 MB stacks, 0 MB globals, 2 P
gc 3 @0.09s 2%: 0.1+1.2+0.01 ms clock, 0.2+0/1/0+0.02 ms cpu, 8->9->3 MB, 14 MB goal, 0 MB stacks, 0 MB globals, 2 P`
	if got, err := peakHeapMiB(trace); got != 12 || err != nil {
		t.Errorf("got %v, %v", got, err)
	}
	if got, err := peakHeapMiB("• Save the backup"); err == nil {
		t.Errorf("no trace gives %v", got)
	}
}
