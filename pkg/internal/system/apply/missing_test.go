package apply

import (
	"cmp"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"k8s.io/client-go/rest"
)

// missingOf asks a server that answers for each object's path with the given status, and for others that there is none.
func missingOf(t *testing.T, f files, statuses map[string]int) (names []string, err error) {
	t.Helper()
	var discovery api
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			t.Errorf("%s %s", r.Method, r.URL)
		}
		if discovery.kinds(r.URL.Path) != nil {
			discovery.ServeHTTP(w, r)
		} else if statuses[r.URL.Path] == http.StatusOK {
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, `{"apiVersion": "v1", "kind": "ConfigMap"}`)
		} else {
			w.WriteHeader(cmp.Or(statuses[r.URL.Path], http.StatusNotFound))
		}
	}))
	defer server.Close()
	missing, err := Missing(t.Context(), &rest.Config{Host: server.URL}, f.load(t))
	for _, object := range missing {
		names = append(names, object.GetName())
	}
	return names, err
}

func TestMissingLeavesOutWhatTheClusterHas(t *testing.T) {
	got, err := missingOf(t, files{
		"1.yaml": configMap("gone"),
		"2.yaml": configMap("here"),
		"3.yaml": configMap("elsewhere") + "  namespace: shop",
		"4.yaml": manifest("v1", "Namespace", "shop") + "  namespace: ignored",
	}, map[string]int{
		"/api/v1/namespaces/default/configmaps/here":      http.StatusOK,
		"/api/v1/namespaces/default/configmaps/elsewhere": http.StatusOK,
		"/api/v1/namespaces/shop":                         http.StatusOK,
	})
	if err != nil || !slices.Equal(got, []string{"gone", "elsewhere"}) {
		t.Error(got, err)
	}
}

func TestAFailedQueryMakesNothingMissing(t *testing.T) {
	for _, status := range []int{http.StatusUnauthorized, http.StatusForbidden, http.StatusServiceUnavailable} {
		got, err := missingOf(t, files{"1.yaml": configMap("gone"), "2.yaml": configMap("unknown")},
			map[string]int{"/api/v1/namespaces/default/configmaps/unknown": status})
		if err == nil || got != nil {
			t.Errorf("%d: got %q, %v", status, got, err)
		}
	}
	if got, err := missingOf(t, files{"m.yaml": manifest("example.com/v1", "Widget", "widget")}, nil); err == nil || got != nil {
		t.Errorf("an unknown kind: got %q, %v", got, err)
	}
}
