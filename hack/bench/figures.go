package main

import (
	"fmt"
	"math"
	"os"
)

// A figure is something measured. The value is its label.
type figure string

const (
	firstPod  figure = "first workload pod Ready, s"
	upReturns figure = "up returns, s"
	bareStart figure = "bare kubelet's start, s"
	killed    figure = "kill -9 to next kubelet healthy, s"
	hung      figure = "hang to next kubelet healthy, s"

	powerToReady      figure = "power on to /readyz, s"
	powerToService    figure = "power on to a Service answering by name, s"
	readyToNoFallback figure = "from that /readyz to nothing on a fallback, s"

	joinToService figure = "join to a pod that reaches a Service, s"

	serverMemory figure = "idle: anonymous memory on a control-plane node, MiB"
	workerMemory figure = "idle: anonymous memory on a worker, MiB"
	idleCPU      figure = "idle: CPU on a control-plane node, % of a core"
	agentBytes   figure = "idle: agent's disk writes, bytes"

	slowUp       figure = "slow link: up returns, s"
	slowTransfer figure = "slow link: the link's time for those bytes, s"

	fullHealthy   figure = "100 pods: to next kubelet healthy, s"
	fullNextPod   figure = "100 pods: to a new pod Ready, s"
	fullRestarted figure = "100 pods: containers restarted"

	nodeCost       figure = "upgrade: a node's new kubelet pod, created to Ready, s"
	handovers      figure = "upgrade: handovers on a node"
	restarted      figure = "upgrade: containers restarted on a node"
	requestsSent   figure = "upgrade: requests to a Service"
	requestsFailed figure = "upgrade: failed requests"
	fellBack       figure = "bad kubelet's exit to previous kubelet healthy, s"

	cutGap       figure = "failover: longest gap in writes, first node cut, s"
	partitionGap figure = "failover: longest gap in writes, another partitioned, s"

	idleTraffic  figure = "traffic: an idle worker's, KiB a minute"
	churnTraffic figure = "traffic: a worker's for a Node that comes and goes, KiB"
	paceTime     figure = "scale: one change through every node, s"
	paceCPU      figure = "scale: controller's CPU, s"
	paceMemory   figure = "scale: controller's peak memory above idle, MiB"
	paceCalls    figure = "scale: controller's API calls"

	blankHealthy figure = "blank host to a healthy status, s"

	snapshotSize figure = "backup: snapshot, MB"
	saveTime     figure = "backup: save, s"
	saveHeap     figure = "backup: save's peak heap, MiB"
	restoreTime  figure = "backup: check and restore, s"
	recoverHeap  figure = "backup: recover's peak heap, MiB"

	soakMemory  figure = "soak: anonymous memory, MiB"
	soakFiles   figure = "soak: open files"
	soakDisk    figure = "soak: disk use, KiB"
	soakObjects figure = "soak: objects in the API"

	minorTime   figure = "minor upgrade: until the Node is new and Ready, s"
	minorSent   figure = "minor upgrade: a steady client's requests"
	minorFailed figure = "minor upgrade: its failed requests"
	minorGap    figure = "minor upgrade: its longest gap between successes, s"
)

// The sides of a figure that sets bootlet against itself.
const (
	small = "small cluster"
	large = "large cluster"

	smallEtcd = "100 MB etcd"
	largeEtcd = "1 GB etcd"

	kubeletSide = "its kubelet"

	earlySide = "minutes 20 to 30"
	lateSide  = "minutes 50 to 60"

	upSide      = "up"
	recoverSide = "recover"
)

type series struct {
	// side is a tool, a command, or a size.
	side   string
	figure figure
}

type samples map[series][]float64

func (s samples) record(side string, name figure, value float64) {
	fmt.Fprintf(os.Stderr, "  %s (%s): %.2f\n", name, side, value)
	key := series{side, name}
	s[key] = append(s[key], value)
}

// A row sets one of bootlet's figures against one of kubeadm's, or against its own on another side.
type row struct {
	// label replaces the name of bootlet's figure.
	label        figure
	ours, theirs figure
	// goal bounds the ratio or, where kubeadm has no figure, bootlet's median.
	goal *float64
	// always holds every sample to the goal, and not just the median.
	always bool
	// both makes the goal a bound on every sample of either side, instead of on their ratio.
	both bool
}

func rows() []row {
	return []row{
		{ours: firstPod, theirs: firstPod, goal: new(0.5)},
		{label: "up returns, against kubeadm's first pod, s", ours: upReturns, theirs: firstPod, goal: new(1.0)},
		{label: "kill -9 to next kubelet healthy, against a bare start, s", ours: killed, theirs: bareStart, goal: new(1.15)},
		{ours: hung, goal: new(15.0)},
		{ours: powerToReady, theirs: powerToReady, goal: new(0.9)},
		{ours: powerToService, theirs: powerToService, goal: new(0.9)},
		{ours: readyToNoFallback, goal: new(10.0)},
		{ours: joinToService, theirs: joinToService, goal: new(0.8)},
		{ours: idleCPU, goal: new(0.5)},
		{ours: agentBytes, goal: new(0.0)},
		{ours: slowUp},
		{ours: slowTransfer},
		{ours: fullHealthy, theirs: fullHealthy},
		{ours: fullNextPod, theirs: fullNextPod},
		{ours: fullRestarted, theirs: fullRestarted, goal: new(0.0), both: true},
		{ours: nodeCost, goal: new(defaultTrialPeriod.Seconds() + 5), always: true},
		{ours: handovers, goal: new(1.0), always: true},
		{ours: restarted, goal: new(0.0), always: true},
		{ours: requestsSent},
		{ours: requestsFailed, goal: new(0.0), always: true},
		{label: "bad kubelet's exit to previous healthy, against a bare start, s", ours: fellBack, theirs: bareStart, goal: new(2.0)},
		{ours: cutGap, goal: new(10.0)},
		{ours: partitionGap, goal: new(10.0)},
		{ours: minorTime, theirs: minorTime, goal: new(1.0)},
		{ours: minorSent, theirs: minorSent},
		{ours: minorFailed, theirs: minorFailed},
		{ours: minorGap, theirs: minorGap},
	}
}

func memoryRows() []row {
	return []row{
		{ours: serverMemory, theirs: serverMemory, goal: new(1.0)},
		{ours: workerMemory, theirs: workerMemory, goal: new(0.7)},
	}
}

func sizeRows() []row {
	const growth = float64(manyNodes) / fewNodes
	return []row{
		// A kubelet reports its status every five minutes, which may fall in just one of the windows.
		{label: idleTraffic + ", 202 nodes against 2", ours: idleTraffic, theirs: idleTraffic, goal: new(2.0)},
		{label: churnTraffic + ", 202 nodes against 2", ours: churnTraffic, theirs: churnTraffic, goal: new(2.0)},
		{label: paceTime + ", 5,000 nodes against 500", ours: paceTime, theirs: paceTime, goal: new(growth)},
		{ours: paceCPU, theirs: paceCPU, goal: new(growth)},
		{ours: paceMemory, theirs: paceMemory, goal: new(growth)},
		{ours: paceCalls, theirs: paceCalls, goal: new(growth)},
	}
}

func soakRows() []row {
	return []row{
		{ours: soakMemory, theirs: soakMemory, goal: new(1.05)},
		{ours: soakFiles, theirs: soakFiles, goal: new(1.05)},
		{ours: soakDisk, theirs: soakDisk, goal: new(1.001)},
		{ours: soakObjects, theirs: soakObjects, goal: new(1.0)},
	}
}

func recoverRows() []row {
	return []row{
		{ours: blankHealthy, theirs: blankHealthy, goal: new(1.3)},
	}
}

// backupRows hold the times to the ratio of the snapshots' real sizes.
func backupRows(figures samples) []row {
	var growth *float64
	if most, least := figures[series{largeEtcd, snapshotSize}], figures[series{smallEtcd, snapshotSize}]; len(most) > 0 && len(least) > 0 {
		growth = new(math.Round(100*median(most)/median(least)) / 100)
	}
	return []row{
		{ours: snapshotSize, theirs: snapshotSize},
		{ours: saveTime, theirs: saveTime, goal: growth},
		{ours: restoreTime, theirs: restoreTime, goal: growth},
		{ours: saveHeap, theirs: saveHeap, goal: new(150.0), both: true},
		{ours: recoverHeap, theirs: recoverHeap, goal: new(150.0), both: true},
	}
}
