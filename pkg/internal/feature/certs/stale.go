package certs

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/util/linux"
)

// tick is the unit of a process's start in /proc, on every architecture that Kubernetes runs on.
const tick = 10 * time.Millisecond

// startOf is on today's clock, however that was set since. It is never later than the truth.
func startOf(process linux.Process) (time.Time, error) {
	ticks, err := strconv.ParseInt(process.Start, 10, 64)
	if err != nil {
		return time.Time{}, fmt.Errorf("process %d has ended", process.PID)
	}
	now := time.Now()
	up, err := linux.Uptime()
	if err != nil {
		return time.Time{}, err
	}
	// A file's time lags by up to a tick too.
	return now.Add(time.Duration(ticks-1)*tick - up), nil
}

// changedSince reports whether a process that began then has missed a change. So a restart that is
// owed needs no record, and outlives a kill. A file from the future is passed over: no restart would catch up with it.
func (f files) changedSince(began time.Time, paths []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool {
		info, err := os.Lstat(f.Path(path))
		return err == nil && info.ModTime().After(began) && !info.ModTime().After(time.Now())
	})
}

// givenToKubelet lists the kubelet's certificates that it did not fetch itself, and so knows nothing of.
func (f files) givenToKubelet() (paths []string) {
	for _, link := range []string{nodestate.KubeletClientCert, nodestate.KubeletServerCert} {
		if target, _ := os.Readlink(f.Path(link)); strings.HasSuffix(target, renewedSuffix) {
			paths = append(paths, link, renewedFile(link))
		}
	}
	return paths
}
