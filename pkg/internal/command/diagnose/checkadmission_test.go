package diagnose

import (
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
)

// examineAPI looks at an API server that has these answers, by the last part of the path. A Status is sent with its code.
func examineAPI(t *testing.T, given map[string]string) Report {
	t.Helper()
	answers := map[string]string{"readyz": "ok", "nodes": `{}`, "daemonsets": `{}`, "leases": `{}`, "bootlet-join": `{}`, "pods": `{}`}
	maps.Copy(answers, given)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet && r.URL.Query().Get("dryRun") != "All" {
			t.Errorf("diagnose changes something: %s %s", r.Method, r.URL)
		}
		w.Header().Set("Content-Type", "application/json")
		switch answer, known := answers[path.Base(r.URL.Path)]; {
		case !known:
			w.WriteHeader(http.StatusNotFound)
		case strings.Contains(answer, `"code":500`):
			w.WriteHeader(http.StatusInternalServerError)
		case strings.Contains(answer, `"code":403`):
			w.WriteHeader(http.StatusForbidden)
		}
		_, _ = io.WriteString(w, answers[path.Base(r.URL.Path)])
	}))
	defer server.Close()
	doctor := New(nodestate.Node{Root: t.TempDir()}, &rest.Config{Host: server.URL, QPS: -1}, nil)
	doctor.noHost = "this is a test"
	return Examine(doctor.Gather(t.Context()))
}

func TestWhatRefusesPodsIsNamed(t *testing.T) {
	const kind = "MutatingWebhookConfiguration"
	webhook := func(fields string) string {
		return `{"kind":"` + kind + `List","apiVersion":"admissionregistration.k8s.io/v1",
			"items":[{"metadata":{"name":"storage"},"webhooks":[{"name":"pods.example.com",` + fields + `}]}]}`
	}
	failure := func(fields string) string {
		return `{"kind":"Status","apiVersion":"v1","status":"Failure",` + fields + `}`
	}
	const (
		hooks     = "mutatingwebhookconfigurations"
		service   = `"clientConfig":{"service":{"namespace":"storage","name":"hook"}}`
		url       = `"clientConfig":{"url":"https://hook.invalid"}`
		lacksPod  = `{"items":[{"metadata":{"name":"kube-scheduler"},"status":{"desiredNumberScheduled":1}}]}`
		untested  = `{"data":{"kube-scheduler":"{\"untested\":\"policy 'limits' denied request\"}"}}`
		hookNamed = "webhook pods.example.com of " + kind + " storage: "
	)
	endpoint := func(ready string) string { return `{"items":[{"endpoints":[{"conditions":{"ready":` + ready + `}}]}]}` }
	for name, c := range map[string]struct {
		answers    map[string]string
		code, says string
	}{
		"a webhook with no Service": {
			map[string]string{hooks: webhook(service), "bootlet-leaders": untested},
			"webhook-down", hookNamed + "its Service storage/hook does not exist",
		},
		"a webhook with no ready pod": {
			map[string]string{hooks: webhook(service), "hook": `{}`, "endpointslices": endpoint("false")}, "webhook-down", "no ready endpoint",
		},
		"a webhook out of reach": {
			map[string]string{hooks: webhook(url), "pods": failure(`"code":500,"message":"failed calling webhook \"pods.example.com\": x509"`)},
			"webhook-down", hookNamed + "failed calling",
		},
		"a webhook that fails open": {answers: map[string]string{hooks: webhook(service + `,"failurePolicy":"Ignore"`)}},
		"a webhook that denies": {answers: map[string]string{
			hooks: webhook(service), "hook": `{}`, "endpointslices": endpoint("true"),
			"pods": failure(`"code":403,"message":"admission webhook \"pods.example.com\" denied the request"`),
		}},
		"a refusal of bootlet's pod": {
			map[string]string{"daemonsets": lacksPod, "pods": failure(`"code":403,"message":"violates PodSecurity","details":{"kind":"pods"}`)},
			"pods-refused", "kube-scheduler: violates PodSecurity",
		},
		"no right to ask as the DaemonSet controller": {answers: map[string]string{
			"daemonsets": lacksPod, "pods": failure(`"code":403,"message":"cannot impersonate","details":{"kind":"serviceaccounts"}`),
		}},
		"a refusal of the leaders' task": {map[string]string{"bootlet-leaders": untested}, "leaders-untested", "policy 'limits' denied"},
	} {
		got := examineAPI(t, c.answers)
		got.Findings = slices.DeleteFunc(got.Findings, func(f Finding) bool { return f.Code == "daemonsets-deleted" })
		if text := textOf(t, got); codesOf(got) != c.code || !strings.Contains(text, c.says) {
			t.Errorf("%s: want %q saying %q, got %q:\n%s", name, c.code, c.says, codesOf(got), text)
		}
	}
}
