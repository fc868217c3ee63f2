//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/bootlet/bootlet/e2e/framework"
)

const (
	// bootTime is how long after a boot a node's pods may only be beginning to start.
	bootTime = 8 * time.Second
	// longestLoadWait bounds each wait for the machine, which may be busy with something else.
	longestLoadWait = 60 * time.Second
	// lowLoad, for each core, leaves room for a node's boot. From highLoad on, the nodes are slowed down.
	lowLoad, highLoad = 4.0, 5.0
)

// machineLoad returns the machine's load average over a minute, and its number of runnable threads, both for each core.
func machineLoad(t *testing.T) (average, runnable float64) {
	t.Helper()
	var longer float64
	var threads int
	text, err := os.ReadFile("/proc/loadavg")
	if err == nil {
		_, err = fmt.Sscanf(string(text), "%f %f %f %d/", &average, &longer, &longer, &threads)
	}
	if err != nil {
		t.Error(err) // not Fatal, since a goroutine calls this too
	}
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

// throttleUnderLoad limits the nodes' CPU whenever the machine's load is high, until the test ends. While etcd has no leader, each
// API server retries its watches with no pause, and three of them take two cores to a load of 40.
func throttleUnderLoad(t *testing.T, nodes []*framework.Node) {
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	var inForce float64
	limit := func(cores float64) {
		if cores == 0 && inForce == 0 {
			return
		}
		inForce = cores
		for _, n := range nodes {
			// A node that is off, or is going off, has no cgroup.
			if err := n.LimitCPU(cores); err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENODEV) {
				t.Error(err)
			}
		}
	}
	running.Go(func() {
		defer limit(0)
		for ; t.Context().Err() == nil; time.Sleep(time.Second) {
			average, _ := machineLoad(t)
			limit(coresForEachNode(average, runtime.NumCPU(), len(nodes)))
		}
	})
}

// coresForEachNode returns 0, for no limit, below highLoad. At that load the nodes share all cores, and at 2 more a quarter of them.
func coresForEachNode(load float64, cores, nodes int) float64 {
	if load < highLoad {
		return 0
	}
	return max(0.25, 1-(load-highLoad)*0.375) * float64(cores) / float64(nodes)
}
