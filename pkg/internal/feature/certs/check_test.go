package certs

import (
	"encoding/json"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestListAndEvaluate(t *testing.T) {
	h := newHost(t, "a", nil)
	list := h.list(false)
	if len(list) != allLeaves+3 || len(h.worker().list(true)) != 3 || !reflect.DeepEqual(list, h.clone().list(false)) {
		t.Fatalf("the list is %+v", list)
	}
	annotation, err := json.Marshal(report.Node{Certificates: list})
	testutil.NoError(t, err)
	object := func(name, annotation string) []corev1.Node {
		return []corev1.Node{{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{names.StatusAnnotation: annotation}}}}
	}
	reports := ReportsByNode(object("a", string(annotation)))
	testutil.NoError(t, Evaluate(reports, h.clock.Add(328*day)).Err())
	for after, want := range map[time.Duration]string{
		329 * day:  "0 expired and 10 late: run 'bootlet certs renew",
		347 * day:  "0 expired and 12 late",
		366 * day:  "12 expired and 0 late",
		3300 * day: "12 expired and 3 late: an authority",
	} {
		wantError(t, Evaluate(reports, h.clock.Add(after)).Err(), want)
	}
	wantError(t, Evaluate(ReportsByNode(object("b", "{")), h.clock).Err(), "node b has reported no certificates")

	var text strings.Builder
	testutil.NoError(t, Evaluate(reports, h.clock.Add(366*day)).WriteText(&text))
	for _, line := range []string{
		`a +/etc/kubernetes/admin.conf +leaf +\S+Z +- +expired`,
		`a +/etc/kubernetes/pki/ca.crt +authority +\S+Z +8y +ok`,
	} {
		if !regexp.MustCompile(line).MatchString(text.String()) {
			t.Errorf("no line like %s in\n%s", line, &text)
		}
	}
}

func TestAWorkerListsTheControlPlanesCertificatesIfItHasTheCAKey(t *testing.T) {
	h := newHost(t, "a", nil)
	if got, want := h.list(true), h.list(false); !reflect.DeepEqual(got, want) {
		t.Errorf("%d of %d certificates are listed", len(got), len(want))
	}
	w := h.worker()
	w.put(nodestate.AdminKubeconfig, h.file(nodestate.AdminKubeconfig))
	if got := w.list(true); len(got) != 3 {
		t.Errorf("a user's copy of admin.conf counts as the node's: %+v", got)
	}
}
