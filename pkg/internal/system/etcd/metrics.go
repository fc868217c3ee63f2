package etcd

import (
	"context"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/util/probe"
)

// MetricsURL is where a control-plane node's own member serves its metrics.
const MetricsURL = "http://127.0.0.1:2381/metrics"

// Metrics are those of a member's metrics that its Status lacks.
type Metrics struct {
	Quota int64
	// Syncs counts the syncs of the member's log to disk since it started, and SyncTime is their total duration.
	Syncs    uint64
	SyncTime time.Duration
}

// ReadMetrics reads a member's metrics from url.
func ReadMetrics(ctx context.Context, url string) (Metrics, error) {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	families, err := probe.Metrics(ctx, url)
	if err != nil {
		return Metrics{}, err
	}
	var metrics Metrics
	for _, quota := range families["etcd_server_quota_backend_bytes"].GetMetric() {
		metrics.Quota = int64(quota.GetGauge().GetValue())
	}
	for _, syncs := range families["etcd_disk_wal_fsync_duration_seconds"].GetMetric() {
		metrics.Syncs = syncs.GetHistogram().GetSampleCount()
		metrics.SyncTime = time.Duration(syncs.GetHistogram().GetSampleSum() * float64(time.Second))
	}
	return metrics, nil
}
