package pivot

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
	"github.com/bootlet/bootlet/pkg/internal/feature/assetdir"
	"github.com/bootlet/bootlet/pkg/internal/feature/preflight"
	"github.com/bootlet/bootlet/pkg/internal/system/apply"
)

// adaptations adapts the objects, and returns those that changed, as JSON.
func adaptations(t *testing.T, objects []apply.Object, kubelet nodestate.Revision, host preflight.HostInfo) []string {
	t.Helper()
	encode := func() (all []string) {
		for _, object := range objects {
			data, err := json.Marshal(object.Object)
			if err != nil {
				t.Fatal(err)
			}
			all = append(all, string(data))
		}
		return all
	}
	before := encode()
	if err := AdaptManifests(objects, kubelet, host); err != nil {
		t.Fatal(err)
	}
	return slices.DeleteFunc(encode(), func(object string) bool { return slices.Contains(before, object) })
}

func TestAdaptingRenderedManifests(t *testing.T) {
	cluster, dir := config.Cluster{Node: config.Node{Name: "cp-1", Addresses: []string{"192.0.2.10"}}}, t.TempDir()
	cluster.Default(config.Host{})
	if err := assetdir.Render(t.Context(), dir, cluster, time.Now()); err != nil {
		t.Fatal(err)
	}
	objects, err := apply.Load(filepath.Join(dir, manifest.ManifestsDir))
	if err != nil {
		t.Fatal(err)
	}

	if got := adaptations(t, objects, nodestate.Revision{Version: "1.0.0", SHA256: "other"}, preflight.HostInfo{}); len(got) > 0 {
		t.Errorf("another version's checksum was pinned: %s", got)
	}

	kubelet := nodestate.Revision{Version: cluster.KubernetesVersion, SHA256: "installed"}
	pin := fmt.Sprintf(`{"name":"KUBELET_SHA256_%s","value":"installed"}`, strings.ToUpper(runtime.GOARCH))
	if got := adaptations(t, objects, kubelet, preflight.HostInfo{}); len(got) != 1 ||
		!strings.Contains(got[0], pin) || strings.Contains(got[0], `"status"`) {
		t.Errorf("want only the kubelet's DaemonSet to gain %s, got %s", pin, got)
	}

	kubelet.SHA256 = "later"
	if got := adaptations(t, objects, kubelet, preflight.HostInfo{}); len(got) > 0 {
		t.Errorf("the manifest's own checksum was changed: %s", got)
	}

	got := adaptations(t, objects, kubelet, preflight.HostInfo{NoUpstream: true})
	if len(got) != 1 || !strings.Contains(got[0], "in-addr.arpa") || strings.Contains(got[0], "forward") {
		t.Errorf("want only the Corefile to lose its forwarding, got %s", got)
	}
}
