package agent

import (
	"context"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/bootlet/bootlet/pkg/internal/api/checks"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// serveMetrics serves Prometheus metrics until ctx ends. If the port is taken it retries, since the agent's
// other jobs do not depend on it.
func (a *agent) serveMetrics(ctx context.Context) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) { collectMetrics(out, a.currentReport()) }))
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{DisableCompression: true, MaxRequestsInFlight: 4}))
	server := &http.Server{Handler: mux, ReadHeaderTimeout: requestTimeout, WriteTimeout: requestTimeout, IdleTimeout: 2 * time.Minute}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	wait.NewTrigger().Reconcile(ctx, recheckEvery, func(ctx context.Context) error {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", a.settings.MetricsAddress)
		if err != nil {
			return err
		}
		return server.Serve(listener)
	}, func(err error) { a.log.Warn("could not serve metrics", "error", err) })
}

// collectMetrics sends the metrics for a node's report to out.
func collectMetrics(out chan<- prometheus.Metric, state report.Node) {
	emit := func(kind prometheus.ValueType, name, help string, value float64, labels prometheus.Labels) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("bootlet_"+name, help, nil, labels), kind, value)
	}
	flag := func(name, help string, holds bool, labels prometheus.Labels) {
		value := 0.0
		if holds {
			value = 1
		}
		emit(prometheus.GaugeValue, name, help, value, labels)
	}

	k := state.Kubelet
	for _, holder := range []string{report.ByPod, report.BySystem, report.ByNobody} {
		flag("kubelet_seat", "Who has the kubelet's seat.", k.Seat == holder, prometheus.Labels{"holder": holder})
	}
	flag("kubelet_fallback_ready", "Whether the system kubelet runs or stands by.", k.FallbackReady, nil)
	emit(prometheus.CounterValue, "kubelet_fallbacks_total", "Kubelets that lost the seat by failing, since boot.", float64(k.Fallbacks), nil)
	emit(prometheus.CounterValue, "kubelet_quarantines_total", "Kubelet pods quarantined since boot.", float64(k.Quarantines), nil)
	emit(prometheus.GaugeValue, "kubelet_quarantined", "Kubelet pods that are quarantined now.", float64(len(k.Quarantined)), nil)
	for _, c := range state.Checkpoints {
		labels := prometheus.Labels{"daemonset": c.Name}
		flag("checkpoint_stored", "Whether the DaemonSet has a checkpoint on disk.", c.Revision != "", labels)
		flag("checkpoint_active", "Whether the checkpoint runs as a static pod.", c.Active, labels)
		flag("checkpoint_served", "Whether a pod or the checkpoint is healthy.", c.ServedBy != report.ByNobody, labels)
		flag("checkpoint_settled", "Whether a proven pod serves, alone, and is checkpointed.", c.Settled, labels)
	}
	for _, result := range state.Checks {
		for _, kind := range []checks.State{checks.OK, checks.Warning, checks.Failing, checks.Unknown} {
			labels := prometheus.Labels{"check": string(result.Name), "state": string(kind)}
			flag("check", "The state of one of the host's health checks.", result.State == kind, labels)
		}
	}
	if b := state.Backups; b != nil {
		emit(prometheus.GaugeValue, "backup_last_success_timestamp_seconds", "When the newest scheduled backup was made, or 0.",
			float64(max(b.Last.Unix(), 0)), nil)
		flag("backup_overdue", "Whether the next scheduled backup is late.", time.Now().After(b.OverdueAfter), nil)
		if u := b.Uploads; u != nil {
			emit(prometheus.GaugeValue, "backup_last_upload_timestamp_seconds", "When the newest backup in the bucket was made, or 0.",
				float64(max(u.Last.Unix(), 0)), nil)
			flag("backup_upload_failing", "Whether the last upload has failed, or the next is late.", u.IsFailing(time.Now()), nil)
		}
	}
	// For a file with several CAs, only the first is reported, which is the one that signs.
	samePath := func(a, b report.Certificate) bool { return a.Path == b.Path }
	for _, c := range slices.CompactFunc(slices.Clone(state.Certificates), samePath) {
		emit(prometheus.GaugeValue, "certificate_expiry_timestamp_seconds", "When the certificate in a file expires.",
			float64(c.NotAfter.Unix()), prometheus.Labels{"path": c.Path})
	}
}
