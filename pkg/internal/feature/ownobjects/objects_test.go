package ownobjects

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/bootlet/bootlet/pkg/internal/system/apply"
)

func mustLoad(t *testing.T, adopted bool) objectSet {
	t.Helper()
	s, err := loadObjects(adopted)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestVersionRisesWithTheObjects(t *testing.T) {
	const wantVersion, wantDigest = 5, "e2a08425b55693f9"
	hash := sha256.New()
	for _, adopted := range []bool{false, true} {
		for _, object := range mustLoad(t, adopted).others {
			if err := json.NewEncoder(hash).Encode(object.Object); err != nil {
				t.Fatal(err)
			}
		}
	}
	version, digest := versionOf(mustLoad(t, false).marker), fmt.Sprintf("%.8x", hash.Sum(nil))
	if version != wantVersion || digest != wantDigest {
		t.Errorf("version %d has the digest %s. If the objects have changed since a release, raise %s in bootlet-controller.yaml; "+
			"then write both here", version, digest, versionAnnotation)
	}
}

// applied runs an update against a server whose ServiceAccount has that version, and which refuses objects of one kind.
func applied(ctx context.Context, s objectSet, version, refusedKind string) (kinds []string, err error) {
	var mu sync.Mutex
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch kind := path.Base(path.Dir(r.URL.Path)); {
		case r.Method == http.MethodPatch && kind == refusedKind:
			w.WriteHeader(http.StatusBadRequest)
		case r.Method == http.MethodPatch:
			mu.Lock()
			defer mu.Unlock()
			kinds = append(kinds, kind)
			_, _ = w.Write([]byte(`{"apiVersion":"v1","kind":"ConfigMap"}`))
		case kind == "serviceaccounts":
			annotations := map[string]string{versionAnnotation: version}
			_ = json.NewEncoder(w).Encode(corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Annotations: annotations}})
		default:
			var list metav1.APIResourceList
			for _, object := range append(slices.Clone(s.others), s.marker) {
				list.APIResources = append(list.APIResources, metav1.APIResource{Name: strings.ToLower(object.GetKind()) + "s", Kind: object.GetKind()})
			}
			_ = json.NewEncoder(w).Encode(list)
		}
	}))
	err = s.applyIfNewer(ctx, &rest.Config{Host: server.URL})
	server.Close()
	return kinds, err
}

func TestObjectsOnlyMoveForward(t *testing.T) {
	for _, adopted := range []bool{false, true} {
		s := mustLoad(t, adopted)
		kinds, err := applied(t.Context(), s, "", "")
		if err != nil || len(kinds) != len(s.others)+1 || slices.Index(kinds, "serviceaccounts") != len(s.others) {
			t.Errorf("the first release's objects got %v, %v; want all, and the version last", kinds, err)
		}
		// The add-ons' ConfigMap is applied with no data, which leaves what the controller has stored.
		holdsEdits := func(object apply.Object) bool { return object.Object["data"] != nil || object.GetKind() == "DaemonSet" }
		if !slices.Contains(kinds, "customresourcedefinitions") || slices.ContainsFunc(s.others, holdsEdits) {
			t.Errorf("applied %v", kinds)
		}
		for _, version := range []int{versionOf(s.marker), versionOf(s.marker) + 1} {
			if kinds, err := applied(t.Context(), s, fmt.Sprint(version), ""); err != nil || len(kinds) > 0 {
				t.Errorf("version %d got %v, %v; want nothing", version, kinds, err)
			}
		}
		if kinds, err := applied(t.Context(), s, "", "roles"); err == nil || slices.Contains(kinds, "serviceaccounts") {
			t.Errorf("an update that failed wrote %v, %v; want no version", kinds, err)
		}
	}
}
