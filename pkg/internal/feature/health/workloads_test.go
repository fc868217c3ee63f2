package health

import (
	"encoding/json"
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/checks"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestCheckNodes(t *testing.T) {
	answer := func(request string, others ...checks.Result) report.Node {
		return report.Node{CheckRequest: request, Checks: append(others, checks.Service.From(nil))}
	}
	noDNS := checks.DNS.From(errors.New("no answer"))
	for name, c := range map[string]struct {
		reported report.Node
		notReady bool
		want     string
	}{
		"it passes":                    {reported: answer("new")},
		"it passed before the request": {reported: answer("old"), want: "node a: its agent has not run its checks yet"},
		"its agent has just started":   {reported: report.Node{Checks: checks.Results{}}, want: "has not run its checks yet"},
		"it fails":                     {reported: answer("new", noDNS), want: "node a: the check dns fails: no answer: see the Deployment"},
		"it fails another check":       {reported: answer("new", checks.PodNetwork.From(errors.New("no")))},
		"the cluster has no DNS":       {reported: answer("new", checks.DNS.Result(checks.Unknown, "none"))},
		"it is not Ready":              {reported: answer("old", noDNS), notReady: true},
		"its release has no checks":    {},
	} {
		annotations := map[string]string{names.StatusAnnotation: string(testutil.Must(json.Marshal(c.reported)))}
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a", Annotations: annotations}}
		if !c.notReady {
			node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
		}
		t.Run(name, func(t *testing.T) {
			err := CheckNodes([]*corev1.Node{node}, "new", []checks.Name{checks.Service, checks.DNS})
			if c.want == "" {
				testutil.NoError(t, err)
			} else {
				testutil.ErrorContains(t, err, c.want)
			}
		})
	}
}
