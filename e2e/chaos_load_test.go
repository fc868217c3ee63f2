//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"runtime"
	"testing"
	"time"

	"github.com/bootlet/bootlet/e2e/framework"
)

const (
	// bootTime is how long after a boot a node's pods may only be beginning to start.
	bootTime = 8 * time.Second
	// longestLoadWait bounds each wait for the machine, which may be busy with something else.
	longestLoadWait = 75 * time.Second
	// lowLoad, for each core, leaves room for a node's boot.
	lowLoad = 3.5
)

// machineLoad returns the machine's load average over a minute, and its number of runnable threads, both for each core.
func machineLoad(t *testing.T) (average, runnable float64) {
	t.Helper()
	text, err := os.ReadFile("/proc/loadavg")
	framework.Must(t, err)
	var longer float64
	var threads int
	_, err = fmt.Sscanf(string(text), "%f %f %f %d/", &average, &longer, &longer, &threads)
	framework.Must(t, err)
	cores := float64(runtime.NumCPU())
	return average / cores, float64(threads) / cores
}

// waitForLowLoad keeps the load of one fault from adding to that of the last.
func waitForLowLoad(t *testing.T) {
	t.Helper()
	for began := time.Now(); time.Since(began) < longestLoadWait; time.Sleep(time.Second) {
		if average, _ := machineLoad(t); average < lowLoad {
			return
		}
	}
}

// bringBack boots or reconnects a node, once the machine has got over the node before it in the same fault. Four that boot at once
// take two cores to a load of 50.
func (c *chaos) bringBack(t *testing.T, bootOrHeal func(*testing.T)) {
	t.Helper()
	time.Sleep(time.Until(c.broughtBackAt.Add(bootTime)))
	for quiet := 0; quiet < 8 && time.Since(c.broughtBackAt) < longestLoadWait; time.Sleep(250 * time.Millisecond) {
		quiet++
		if average, runnable := machineLoad(t); average > lowLoad || runnable > lowLoad {
			quiet = 0
		}
	}
	bootOrHeal(t)
	c.broughtBackAt = time.Now()
}
