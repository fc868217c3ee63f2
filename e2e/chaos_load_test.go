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
	// coresWithoutQuorum is each API server's quota while etcd may have no leader. The servers then retry their watches
	// with no pause, and three of them take two cores to a load of 40.
	coresWithoutQuorum = 0.25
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

// waitForLowLoad keeps the load of one step from adding to that of the last.
func waitForLowLoad(t *testing.T) {
	t.Helper()
	for began := time.Now(); time.Since(began) < longestLoadWait; time.Sleep(time.Second) {
		if average, _ := machineLoad(t); average < lowLoad {
			return
		}
	}
}

// boot boots a node once the one before it has started its pods. Four that boot at once take two cores to a load of 50.
func (c *chaos) boot(t *testing.T, n *framework.Node) {
	t.Helper()
	time.Sleep(time.Until(c.bootedAt.Add(bootTime)))
	for quiet := 0; quiet < 8 && time.Since(c.bootedAt) < longestLoadWait; time.Sleep(250 * time.Millisecond) {
		quiet++
		if average, runnable := machineLoad(t); max(average, runnable) > lowLoad {
			quiet = 0
		}
	}
	n.Boot(t)
	c.bootedAt = time.Now()
}

// limitServers gives a CPU quota to each running API server. Zero lifts it.
func (c *chaos) limitServers(t *testing.T, cores float64) {
	t.Helper()
	for _, n := range c.servers {
		framework.Must(t, n.LimitCPU("kube-apiserver", cores))
	}
}
