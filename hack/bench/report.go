package main

import (
	"cmp"
	"fmt"
	"io"
	"runtime"
	"slices"
	"text/tabwriter"

	"github.com/bootlet/bootlet/hack/lab"
)

// A figure is something measured. The value is its label.
type figure string

const (
	install        figure = "kubelet and CNI plugins installed, s"
	firstPod       figure = "first workload pod Ready, s"
	commandReturns figure = "command returns, s"
	bareStart      figure = "bare kubelet's start, s"
	killed         figure = "kill -9 to next kubelet healthy, s"
	hung           figure = "hang to next kubelet healthy, s"
	powerCut       figure = "power on to /readyz after a cut, s"
	notReady       figure = "probed pod not Ready after a kubelet restart, s"
	processes      figure = "idle: bootlet processes"
	firstPSS       figure = "idle: PSS after the first window, MiB"
	secondPSS      figure = "idle: PSS after the second window, MiB"
	firstCPU       figure = "idle: CPU in the first window, % of a core"
	secondCPU      figure = "idle: CPU in the second window, % of a core"
	agentBytes     figure = "idle: agent's disk writes per window, bytes"
	agentLogLines  figure = "idle: agent's log lines per window"
)

type series struct {
	tool   string
	figure figure
}

type samples map[series][]float64

// A row sets one of bootlet's figures against one of kubeadm's.
type row struct {
	// label replaces the name of bootlet's figure.
	label        figure
	ours, theirs figure
	// goal bounds the ratio or, where kubeadm has no figure, bootlet's median.
	goal *float64
}

func rows() []row {
	return []row{
		{ours: firstPod, theirs: firstPod, goal: new(1.0)},
		{label: "pivot done, against kubeadm's first pod, s", ours: commandReturns, theirs: firstPod, goal: new(2.0)},
		{label: "kill -9 to next kubelet healthy, against a bare start, s", ours: killed, theirs: bareStart, goal: new(1.5)},
		{ours: hung, goal: new(15.0)},
		{ours: powerCut, theirs: powerCut, goal: new(1.2)},
		{ours: notReady, theirs: notReady},
		{ours: processes},
		{ours: firstPSS, goal: new(60.0)},
		{ours: secondPSS, goal: new(60.0)},
		{ours: firstCPU, goal: new(0.5)},
		{ours: secondCPU, goal: new(0.5)},
		{ours: agentBytes, goal: new(0.0)},
		{ours: agentLogLines, goal: new(0.0)},
	}
}

const method = `
Kubernetes %s, %d cores. Medians (least-most) of %d runs; idle windows of %s, in the first run.
Both start on a fresh node with containerd and every image, and end with kube-proxy, CoreDNS and a bridge network.
Neither has a kubelet or CNI plugins: each downloads, verifies and installs them from the lab's file server, on the clock.
`

func report(out io.Writer, figures samples, s settings) error {
	fmt.Fprintf(out, method, lab.DefaultVersion(), runtime.NumCPU(), s.runs, s.idleWindow)
	if took := figures[series{kubeadm, install}]; len(took) > 0 {
		fmt.Fprintf(out, "That step is %.2f s of kubeadm's time.\n", median(took))
	}
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "\nFIGURE\tBOOTLET\tKUBEADM\tRATIO\tGOAL")
	for _, r := range rows() {
		ours, theirs := figures[series{bootlet, r.ours}], figures[series{kubeadm, r.theirs}]
		if len(ours)+len(theirs) > 0 {
			ratio, verdict := r.judge(ours, theirs)
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", cmp.Or(r.label, r.ours), summary(ours), summary(theirs), ratio, verdict)
		}
	}
	return table.Flush()
}

func (r row) judge(ours, theirs []float64) (ratio, verdict string) {
	if len(ours) == 0 || r.theirs != "" && (len(theirs) == 0 || median(theirs) == 0) {
		return "-", "-"
	}
	value, ratio, unit := median(ours), "-", ""
	if r.theirs != "" {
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
