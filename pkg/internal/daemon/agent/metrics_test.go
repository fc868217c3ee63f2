package agent

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/yaml"

	"github.com/bootlet/bootlet/pkg/internal/api/checks"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

// scrape gives the series of a node that runs on its fallbacks, by name and labels.
func scrape(t *testing.T) map[string]float64 {
	t.Helper()
	state := report.Node{
		Kubelet: report.Kubelet{Seat: report.BySystem, FallbackReady: true, Fallbacks: 6, Quarantines: 2, Quarantined: []string{"kubelet-x"}},
		Checkpoints: []report.Checkpoint{
			{Name: "api", Revision: "a", ServedBy: report.ByCheckpoint, Active: true},
			{Name: "dns", Revision: "a", ServedBy: report.ByPod, Settled: true},
			{Name: "new", ServedBy: report.ByNobody},
		},
		Checks:  checks.Results{checks.EtcdSpace.From(nil), checks.EtcdDisk.Result(checks.Warning, "slow"), checks.EtcdLag.From(nil)},
		Backups: &report.Backups{Last: time.Unix(500, 0), OverdueAfter: time.Unix(600, 0), Uploads: &report.Uploads{Last: time.Unix(400, 0)}},
		Certificates: []report.Certificate{
			{Path: "/pki/ca.crt", NotAfter: time.Unix(1000, 0)}, {Path: "/pki/ca.crt", NotAfter: time.Unix(900, 0)},
		},
	}
	registry := prometheus.NewPedanticRegistry()
	testutil.NoError(t, registry.Register(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		collectMetrics(out, state)
	})))
	families, err := registry.Gather()
	testutil.NoError(t, err)
	series := map[string]float64{}
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			var labels []string
			for _, label := range metric.GetLabel() {
				labels = append(labels, fmt.Sprintf("%s=%q", label.GetName(), label.GetValue()))
			}
			series[family.GetName()+"{"+strings.Join(labels, ",")+"}"] = metric.GetGauge().GetValue() + metric.GetCounter().GetValue()
		}
	}
	return series
}

func TestMetrics(t *testing.T) {
	series := scrape(t)
	for name, want := range map[string]float64{
		`kubelet_seat{holder="pod"}`: 0, `kubelet_seat{holder="system"}`: 1, `kubelet_seat{holder="none"}`: 0,
		`kubelet_fallback_ready{}`: 1, `kubelet_fallbacks_total{}`: 6, `kubelet_quarantines_total{}`: 2, `kubelet_quarantined{}`: 1,
		`checkpoint_stored{daemonset="api"}`: 1, `checkpoint_stored{daemonset="new"}`: 0,
		`checkpoint_active{daemonset="api"}`: 1, `checkpoint_active{daemonset="dns"}`: 0,
		`checkpoint_served{daemonset="api"}`: 1, `checkpoint_served{daemonset="new"}`: 0,
		`checkpoint_settled{daemonset="api"}`: 0, `checkpoint_settled{daemonset="dns"}`: 1,
		`check{check="etcd-disk",state="Warning"}`: 1, `check{check="etcd-disk",state="OK"}`: 0,
		`backup_last_success_timestamp_seconds{}`: 500, `backup_overdue{}`: 1,
		`backup_last_upload_timestamp_seconds{}`: 400, `backup_upload_failing{}`: 1,
		`certificate_expiry_timestamp_seconds{path="/pki/ca.crt"}`: 1000,
	} {
		if got, exists := series["bootlet_"+name]; !exists || got != want {
			t.Errorf("%s: got %v (exists: %t), want %v", name, got, exists, want)
		}
	}
}

func TestAlertRulesNameOnlyWhatIsServed(t *testing.T) {
	content, err := os.ReadFile("../../../../docs/alerts.yaml")
	testutil.NoError(t, err)
	type rule struct {
		Alert, Expr, For    string
		Labels, Annotations map[string]string
	}
	var file struct {
		Groups []struct {
			Name  string
			Rules []rule
		}
	}
	testutil.NoError(t, yaml.UnmarshalStrict(content, &file))
	var rules []rule
	for _, group := range file.Groups {
		rules = append(rules, group.Rules...)
	}
	if len(rules) == 0 {
		t.Fatal("there are no rules")
	}

	series := scrape(t)
	series[`up{job="bootlet"}`] = 1 // Prometheus adds it, and the label "instance"
	served := func(metric, label string) bool {
		for name := range series {
			if labels, ok := strings.CutPrefix(name, metric+"{"); ok && strings.Contains(","+labels, ","+label) {
				return true
			}
		}
		return false
	}
	for _, rule := range rules {
		selectors := regexp.MustCompile(`\b(bootlet_\w+|up)\b(?:\{(.*?)\})?`).FindAllStringSubmatch(rule.Expr, -1)
		if len(selectors) == 0 {
			t.Errorf("%s reads none of bootlet's metrics", rule.Alert)
		}
		for _, selector := range selectors {
			labels := strings.Split(selector[2], ",")
			for _, quoted := range regexp.MustCompile(`\$labels\.(\w+)`).FindAllStringSubmatch(fmt.Sprint(rule.Annotations), -1) {
				labels = append(labels, quoted[1]+"=")
			}
			for _, label := range slices.DeleteFunc(labels, func(label string) bool { return label == "instance=" }) {
				if !served(selector[1], strings.TrimSpace(label)) {
					t.Errorf("%s needs %s{%s}, which is not served", rule.Alert, selector[1], label)
				}
			}
		}
	}
}
