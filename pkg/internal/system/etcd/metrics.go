package etcd

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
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
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return Metrics{}, err
	}
	response, err := (&http.Transport{DisableKeepAlives: true, DisableCompression: true}).RoundTrip(request)
	if err != nil {
		return Metrics{}, err
	}
	defer func() { _ = response.Body.Close() }()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(io.LimitReader(response.Body, maxResponse))
	if err != nil {
		return Metrics{}, fmt.Errorf("etcd's metrics: %w", err)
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
