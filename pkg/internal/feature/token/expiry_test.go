package token

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/rest"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestExplain(t *testing.T) {
	later := formatTime(noon().Add(time.Second))
	client := fake.NewSimpleClientset(
		configMap("kube-public", names.TokensConfigMap, map[string]string{"lapsed": formatTime(noon()), "living": later, "orphan": later}),
		configMap("kube-public", "cluster-info", map[string]string{"jws-kubeconfig-living": "x", "jws-kubeconfig-others": "x"}),
	)
	for id, want := range map[string]string{
		"lapsed": "expired at 2030-01-10T12:00:00Z",
		"living": "its secret half is wrong\n",
		"others": "its secret half is wrong\n",
		"orphan": "or another tool removed it",
		"nosuch": "the cluster does not know it, or it was deleted",
	} {
		final, why := ExplainUnauthorized(t.Context(), client, Token{ID: id}, noon())
		wantError(t, why, want)
		if final != (id == "lapsed") {
			t.Errorf("%s: final is %t", id, final)
		}
	}
	fail(client, "get", "configmaps", errors.New("away"))
	final, why := ExplainUnauthorized(t.Context(), client, Token{ID: "lapsed"}, noon())
	wantError(t, why, "does not say why")
	if final {
		t.Error("a failed query is final")
	}
}

func TestExpiryGoesByTheServersClock(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Date", noon().Format(http.TimeFormat))
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"apiVersion":"v1","kind":"ConfigMap",`+
			`"data":{"lapsed":"2030-01-10T11:00:00Z","living":"2030-01-10T13:00:00Z"}}`)
	}))
	defer server.Close()
	client := testutil.Must(kubernetes.NewForConfig(&rest.Config{Host: server.URL}))
	for id, years := range map[string]int{"lapsed": -1, "living": 1} {
		if final, why := ExplainUnauthorized(t.Context(), client, Token{ID: id}, noon().AddDate(years, 0, 0)); final != (id == "lapsed") {
			t.Errorf("%s: %v", id, why)
		}
	}
}
