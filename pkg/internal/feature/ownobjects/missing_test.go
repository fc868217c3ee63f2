package ownobjects

import (
	"cmp"
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/bootlet/bootlet/pkg/internal/api/checks"
)

func TestCheck(t *testing.T) {
	for name, c := range map[string]struct {
		// gone lists the ends of the paths that give the code.
		gone             []string
		code             int
		version, manager string
		want             string
	}{
		"all are there": {want: "passes"},
		"some are gone": {
			gone: []string{"secrets/bootlet-cluster", "operations.bootlet.io"},
			want: "fails: these have been deleted: Secret kube-system/bootlet-cluster, CustomResourceDefinition operations.bootlet.io",
		},
		"an add-on is gone":               {gone: []string{"daemonsets/kube-proxy"}, want: "deleted: DaemonSet kube-system/kube-proxy"},
		"and its ConfigMap was edited":    {gone: []string{"daemonsets/kube-proxy"}, manager: "kubectl", want: "deleted: DaemonSet"},
		"only its ConfigMap is gone":      {gone: []string{"configmaps/coredns"}, want: "deleted: ConfigMap kube-system/coredns"},
		"both are gone":                   {gone: []string{"/kube-proxy"}, want: "passes"},
		"the user's own add-on":           {gone: []string{"/bootlet:coredns"}, manager: "helm", want: "passes"},
		"an earlier release's objects":    {gone: []string{"/bootlet-probe", "/bootlet:probe", "/bootlet-addons"}, version: "1", want: "passes"},
		"a user who may not read Secrets": {gone: []string{"secrets/bootlet-cluster"}, code: http.StatusForbidden, want: "is unknown"},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if slices.ContainsFunc(c.gone, func(end string) bool { return strings.HasSuffix(r.URL.Path, end) }) {
				w.WriteHeader(cmp.Or(c.code, http.StatusNotFound))
				return
			}
			object := metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "meta.k8s.io/v1", Kind: "PartialObjectMetadata"}}
			object.Annotations = map[string]string{versionAnnotation: cmp.Or(c.version, "3")}
			object.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: cmp.Or(c.manager, "bootlet")}}
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(object)
		}))
		if got := Check(t.Context(), &rest.Config{Host: server.URL}); got.Name != checks.Objects || !strings.Contains(got.String(), c.want) {
			t.Errorf("%s: %s", name, got)
		}
		server.Close()
	}
}

func TestAllReadsShareOneConnection(t *testing.T) {
	var connections atomic.Int32
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	missing, err := Missing(t.Context(), &rest.Config{Host: server.URL, TLSClientConfig: rest.TLSClientConfig{Insecure: true}})
	if err != nil || len(missing) < 2 || connections.Load() != 1 {
		t.Errorf("%d missing objects took %d connections: %v", len(missing), connections.Load(), err)
	}
}
