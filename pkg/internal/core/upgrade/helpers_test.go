package upgrade

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

type edit = func(*config.Cluster)

// wantError wants none if there are no parts.
func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if len(parts) == 0 && err != nil {
		t.Errorf("got %v", err)
	}
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("want an error with %q, got %v", part, err)
		}
	}
}

func testCluster(edits ...edit) config.Cluster {
	c := config.Cluster{KubernetesVersion: "1.33.4", Node: config.Node{Name: "node-1", Addresses: []string{"192.0.2.10"}}}
	for _, edit := range edits {
		edit(&c)
	}
	c.Default(config.Host{})
	return testutil.Must(c, c.Validate())
}

func newer(c *config.Cluster) { c.KubernetesVersion = "1.34.3" }

func changeOf(before, after config.Cluster, kind, name string) Change {
	changes := testutil.Must(Changes(before, after))
	return changes[slices.IndexFunc(changes, func(c Change) bool { return c.Kind == kind && c.Name == name })]
}

func convert[T any](value any) (converted T) {
	return *testutil.Must(&converted, json.Unmarshal(testutil.Must(json.Marshal(value)), &converted))
}

// mergeInto also wants a second merge to change nothing.
func mergeInto[T any](t *testing.T, change Change, live T) T {
	t.Helper()
	once := testutil.Must(change.Merge(testutil.Must(json.Marshal(live))))
	if twice := testutil.Must(change.Merge(once)); string(once) != string(twice) {
		t.Fatalf("merged once:\n%s\ntwice:\n%s", once, twice)
	}
	return convert[T](json.RawMessage(once))
}

// stored is a DaemonSet as an API server returns it.
func stored(rendered object) *appsv1.DaemonSet {
	set := convert[*appsv1.DaemonSet](rendered)
	set.ResourceVersion, set.Generation, set.Spec.RevisionHistoryLimit = "41", 3, new(int32(10))
	pod := &set.Spec.Template.Spec
	pod.DNSPolicy, pod.Containers[0].ImagePullPolicy = corev1.DNSClusterFirst, corev1.PullIfNotPresent
	for _, volume := range pod.Volumes {
		if volume.HostPath != nil && volume.HostPath.Type == nil {
			volume.HostPath.Type = new(corev1.HostPathUnset)
		}
	}
	for _, variable := range pod.Containers[0].Env {
		if variable.ValueFrom != nil {
			variable.ValueFrom.FieldRef.APIVersion = "v1"
		}
	}
	return set
}
