package kube

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

func TestEditClusterInfoReportsOneThatCannotBeRead(t *testing.T) {
	for kubeconfig, readable := range map[string]bool{
		"clusters: [{name: a, cluster: {server: old}}]": true, "": false, "clusters: [": false, "clusters: []": false,
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			info := corev1.ConfigMap{Data: map[string]string{"kubeconfig": kubeconfig}}
			info.Name = "cluster-info"
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(info)
		}))
		edited := false
		err := EditClusterInfo(t.Context(), kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL}), func(*clientcmdapi.Cluster) {
			edited = true
		})
		server.Close()
		if edited != readable || (err == nil) != readable || err != nil && !strings.Contains(err.Error(), "kube-public/cluster-info") {
			t.Errorf("%q: edited: %t, error: %v", kubeconfig, edited, err)
		}
	}
}
