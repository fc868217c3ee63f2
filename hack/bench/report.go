package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/bootlet/bootlet/hack/lab"
)

const method = `
Kubernetes %s, %d cores. Medians (least-most) of %d runs; idle windows of %s.
The section traffic, and those after it, run once.
Both start on a fresh node with containerd and every image, and end with kube-proxy, CoreDNS and a bridge network.
Neither has a kubelet or CNI plugins: each downloads, verifies and installs them from the lab's file server, on the clock.
`

func report(out io.Writer, figures samples, s settings) error {
	fmt.Fprintf(out, method, lab.DefaultVersion(), runtime.NumCPU(), s.runs, s.idleWindow)
	return errors.Join(
		printTable(out, figures, bootlet, kubeadm, rows()),
		printTable(out, figures, bootlet, kubeletSide, memoryRows()),
		printTable(out, figures, large, small, sizeRows()),
		printTable(out, figures, lateSide, earlySide, soakRows()),
		printTable(out, figures, recoverSide, upSide, recoverRows()),
		printTable(out, figures, largeEtcd, smallEtcd, backupRows(figures)),
	)
}

// printTable leaves out the rows that were not measured, and prints nothing if none was.
func printTable(out io.Writer, figures samples, ourSide, theirSide string, rows []row) error {
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	heading := strings.ToUpper("\nfigure\t" + ourSide + "\t" + theirSide + "\tratio\tgoal\n")
	for _, r := range rows {
		ours, theirs := figures[series{ourSide, r.ours}], figures[series{theirSide, r.theirs}]
		if len(ours)+len(theirs) > 0 {
			ratio, result := r.compare(ours, theirs)
			fmt.Fprintf(table, "%s%s\t%s\t%s\t%s\t%s\n", heading, cmp.Or(r.label, r.ours), summary(ours), summary(theirs), ratio, result)
			heading = ""
		}
	}
	return table.Flush()
}

func (r row) compare(ours, theirs []float64) (ratio, result string) {
	if len(ours) == 0 || r.theirs != "" && (len(theirs) == 0 || median(theirs) <= 0) {
		return "-", "-"
	}
	value, ratio, unit := median(ours), "-", ""
	if r.always {
		value = slices.Max(ours)
	}
	if r.both {
		value = slices.Max(slices.Concat(ours, theirs))
	} else if r.theirs != "" {
		value /= median(theirs)
		ratio, unit = fmt.Sprintf("%.2f", value), "x"
	}
	switch {
	case r.goal == nil:
		return ratio, "-"
	case value <= *r.goal:
		return ratio, fmt.Sprintf("at most %g%s: met", *r.goal, unit)
	}
	return ratio, fmt.Sprintf("at most %g%s: MISSED", *r.goal, unit)
}

func summary(values []float64) string {
	switch len(values) {
	case 0:
		return "-"
	case 1:
		return fmt.Sprintf("%.2f", values[0])
	}
	return fmt.Sprintf("%.2f (%.2f-%.2f)", median(values), slices.Min(values), slices.Max(values))
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
