package apply

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/rest"
)

// api knows a few kinds, and Widgets once their definition is applied.
type api struct {
	// fail, if set, may answer an attempt to apply the named object.
	fail func(name string, attempt int) *apierrors.StatusError

	mu       sync.Mutex
	attempts map[string]int
	applied  []string
}

func (a *api) kinds(prefix string) []metav1.APIResource {
	switch {
	case prefix == "/api/v1":
		return []metav1.APIResource{
			{Name: "namespaces", Kind: "Namespace"}, {Name: "namespaces/status", Kind: "Namespace"},
			{Name: "configmaps", Kind: "ConfigMap", Namespaced: true},
		}
	case prefix == "/apis/apiextensions.k8s.io/v1":
		return []metav1.APIResource{{Name: "customresourcedefinitions", Kind: "CustomResourceDefinition"}}
	case prefix == "/apis/admissionregistration.k8s.io/v1":
		return []metav1.APIResource{{Name: "validatingwebhookconfigurations", Kind: "ValidatingWebhookConfiguration"}}
	case prefix == "/apis/example.com/v1" && a.has("widgets.example.com"):
		return []metav1.APIResource{{Name: "widgets", Kind: "Widget", Namespaced: true}}
	}
	return nil
}

func (a *api) has(name string) bool {
	return slices.ContainsFunc(a.applied, func(p string) bool { return path.Base(p) == name })
}

func (a *api) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	if r.Method == http.MethodGet {
		kinds := a.kinds(r.URL.Path)
		if kinds == nil {
			w.WriteHeader(http.StatusNotFound)
		}
		_ = json.NewEncoder(w).Encode(metav1.APIResourceList{APIResources: kinds})
		return
	}
	name := path.Base(r.URL.Path)
	if a.attempts == nil {
		a.attempts = map[string]int{}
	}
	a.attempts[name]++
	var failure *apierrors.StatusError
	if r.Header.Get("Content-Type") != "application/apply-patch+yaml" ||
		r.URL.RawQuery != "fieldManager=bootlet&fieldValidation=Strict&force=true" {
		failure = apierrors.NewBadRequest("not a strict server-side apply: " + r.URL.RawQuery)
	} else if a.fail != nil {
		failure = a.fail(name, a.attempts[name])
	}
	if failure != nil {
		status := failure.Status()
		status.APIVersion, status.Kind = "v1", "Status"
		w.WriteHeader(int(status.Code))
		_ = json.NewEncoder(w).Encode(status)
		return
	}
	a.applied = append(a.applied, r.URL.Path)
	_, _ = io.Copy(w, r.Body)
}

func (a *api) RoundTrip(r *http.Request) (*http.Response, error) {
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	recorder := httptest.NewRecorder()
	a.ServeHTTP(recorder, r)
	return recorder.Result(), nil
}

// receive applies f on a simulated clock, with a deadline of a minute.
func (a *api) receive(t *testing.T, f files) (notes []string, err error) {
	t.Helper()
	objects := f.load(t)
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		err = Apply(ctx, &rest.Config{Host: "http://127.0.0.1", Transport: a}, objects, func(note string) { notes = append(notes, note) })
	})
	return notes, err
}

func backwards() files {
	return files{
		"1.yaml": manifest("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "hook"),
		"2.yaml": manifest("example.com/v1", "Widget", "widget") + "  namespace: shop",
		"3.yaml": configMap("settings"),
		"4.yaml": manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets.example.com"),
		"5.yaml": manifest("v1", "Namespace", "shop") + "  namespace: ignored",
	}
}

func TestWhatOthersNeedIsAppliedFirst(t *testing.T) {
	var server api
	if notes, err := server.receive(t, backwards()); err != nil || notes != nil {
		t.Fatal(notes, err)
	}
	slices.Sort(server.applied[:2]) // one stage
	want := []string{
		"/api/v1/namespaces/shop",
		"/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.example.com",
		"/api/v1/namespaces/default/configmaps/settings",
		"/apis/example.com/v1/namespaces/shop/widgets/widget",
		"/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/hook",
	}
	if !slices.Equal(server.applied, want) {
		t.Errorf("got %q, want %q", server.applied, want)
	}
}

func TestApplyOverAConnection(t *testing.T) {
	var handler api
	server := httptest.NewServer(&handler)
	err := Apply(t.Context(), &rest.Config{Host: server.URL}, backwards().load(t), nil)
	server.Close()
	if err != nil || len(handler.applied) != len(backwards()) {
		t.Errorf("applied %q: %v", handler.applied, err)
	}
}

// addressRefusal is how an API server refuses to allocate a Service's address.
func addressRefusal(detail string) *apierrors.StatusError {
	cause := field.Invalid(field.NewPath("spec", "clusterIPs"), []string{"10.96.0.10"}, detail)
	return apierrors.NewInvalid(schema.GroupKind{Kind: "Service"}, "a", field.ErrorList{cause})
}

func TestAnAddressThatStaysRefusedEndsTheRunBeforeItsDeadline(t *testing.T) {
	server := api{fail: func(string, int) *apierrors.StatusError {
		return addressRefusal("failed to allocate IP 10.96.0.10: the provided network does not match the current range")
	}}
	_, err := server.receive(t, files{"m.yaml": configMap("a")})
	if err == nil || !strings.Contains(err.Error(), "refused a manifest") || !strings.Contains(err.Error(), "10.96.0.10") {
		t.Errorf("got %v", err)
	}
}

func TestPassingFailuresAreRetriedAndNotedOnce(t *testing.T) {
	for _, failure := range []*apierrors.StatusError{
		apierrors.NewServiceUnavailable("starting"),
		apierrors.NewTooManyRequests("busy", 0),
		apierrors.NewUnauthorized("not yet"),
		apierrors.NewInternalError(errors.New("failed calling webhook")),
		apierrors.NewInternalError(errors.New("failed calling webhook: its backend failed to create typed patch object")),
		addressRefusal("failed to allocate IP 10.96.0.10: the provided network does not match the current range"),
		addressRefusal("the same in other words"),
	} {
		server := api{fail: func(_ string, attempt int) *apierrors.StatusError {
			if attempt <= 20 {
				return failure
			}
			return nil
		}}
		notes, err := server.receive(t, files{"m.yaml": configMap("a")})
		if want := "waiting to apply ConfigMap a: " + failure.Error(); err != nil || !server.has("a") || !slices.Equal(notes, []string{want}) {
			t.Errorf("%v: got %q, %v", failure, notes, err)
		}
	}
}

func TestARefusalEndsTheRunAtOnce(t *testing.T) {
	for _, failure := range []*apierrors.StatusError{
		apierrors.NewBadRequest("no such field"),
		apierrors.NewBadRequest(`no such field "failed to allocate IP"`),
		{ErrStatus: metav1.Status{Status: metav1.StatusFailure, Code: 500, Message: "failed to create typed patch object (a/b; /v1, Kind=C)"}},
	} {
		server := api{fail: func(name string, _ int) *apierrors.StatusError {
			return map[string]*apierrors.StatusError{"settings": failure}[name]
		}}
		_, err := server.receive(t, backwards())
		if err == nil || !strings.Contains(err.Error(), "3.yaml:1: ConfigMap settings: "+failure.Error()) {
			t.Errorf("got %v", err)
		}
		if server.attempts["settings"] != 1 || server.has("widget") {
			t.Errorf("it went on: %v", server.attempts)
		}
	}
}

func TestTheDeadlineNamesWhatIsLeftAndWhy(t *testing.T) {
	f := backwards()
	delete(f, "4.yaml")
	var server api
	_, err := server.receive(t, f)
	if !errors.Is(err, context.DeadlineExceeded) || !strings.HasPrefix(err.Error(), "1 of 4 objects") ||
		!strings.Contains(err.Error(), "2.yaml:1: Widget shop/widget: the cluster has no kind Widget in example.com/v1") {
		t.Errorf("got %v", err)
	}
	if !server.has("hook") {
		t.Error("the stuck object held up the next stage")
	}
}
