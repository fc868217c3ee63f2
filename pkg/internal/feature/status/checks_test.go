package status

import (
	"encoding/json"
	"errors"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/checks"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/core/addon"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestNodesThatFailAlikeShareOneProblem(t *testing.T) {
	noDNS := checks.Results{checks.Service.From(nil), checks.DNS.From(errors.New("no answer"))}
	observed := healthy(t)
	observed.Local.Report.Checks = noDNS
	for name, ready := range map[string]corev1.ConditionStatus{"worker": corev1.ConditionTrue, "off": corev1.ConditionUnknown} {
		node := observed.Nodes[0].DeepCopy()
		node.Name, node.Labels, node.Status.Conditions[0].Status = name, nil, ready
		own := report.Node{Kubelet: observed.Local.Report.Kubelet, Checks: noDNS}
		node.Annotations[names.StatusAnnotation] = string(testutil.Must(json.Marshal(own)))
		observed.Nodes = append(observed.Nodes, *node)
	}
	got := slices.DeleteFunc(Evaluate(*observed).Problems, func(p Problem) bool { return p.Kind != CheckFailing })
	if len(got) != 1 || got[0].Message != "nodes cp, worker: the check dns fails: no answer: "+checks.DNS.Fix() {
		t.Errorf("got %q", Messages(got))
	}
}

func TestWhatOnlyWarnsLeavesTheClusterHealthy(t *testing.T) {
	observed := healthy(t)
	observed.Local.Report.Checks = checks.Results{
		checks.Service.From(nil), checks.DNS.Result(checks.Unknown, "none"), checks.EtcdDisk.Result(checks.Warning, "slow"),
	}
	observed.Undone = map[string]addon.Undone{
		names.CoreDNS: {At: observed.Now.Add(-time.Minute)}, names.KubeProxy: {At: observed.Now.Add(-2 * time.Hour)},
	}
	got := Evaluate(*observed)
	var codes []string
	for _, warning := range Warnings(got.Nodes, *observed) {
		codes = append(codes, warning.Code)
	}
	if !got.Healthy || !slices.Equal(codes, []string{"etcd-disk", "addon-change-undone"}) {
		t.Errorf("got %q and the warnings %v", Messages(got.Problems), codes)
	}
}
